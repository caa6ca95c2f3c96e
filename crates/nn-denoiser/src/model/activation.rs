use burn::tensor::{Tensor, TensorData};

use crate::backend;

/// `x · sigmoid(x)`.
///
/// The pure Rust back ends take one sigmoid at a time, which is half of a small network's work.
/// Their tensors are in this process's memory, so a vectorised kernel can stand in.
pub fn silu<const RANK: usize>(x: Tensor<RANK>) -> Tensor<RANK> {
    let (device, shape) = (x.device(), x.shape());
    let data = backend::is_pure_rust(&device).then(|| x.to_data());
    let Some(values) = data.as_ref().and_then(|data| data.as_slice::<f32>().ok()) else {
        return burn::tensor::activation::silu(x);
    };
    let gates = tweedie_kernels::sigmoid(values);
    let pairs = || values.iter().zip(&gates);
    let constant =
        |values: Vec<f32>| Tensor::from_data(TensorData::new(values, shape.clone()), &device);
    if !device.is_autodiff() {
        return constant(pairs().map(|(x, gate)| x * gate).collect());
    }
    // The tangent line at each value has the same value there, and the same gradient.
    let slopes = pairs().map(|(x, gate)| gate + x * gate * (1.0 - gate)).collect();
    let intercepts = pairs().map(|(x, gate)| -x * x * gate * (1.0 - gate)).collect();
    x * constant(slopes) + constant(intercepts)
}

/// `x · Φ(x)`, for inference, on the same kernel. It is within 1e-5.
pub fn gelu<const RANK: usize>(x: Tensor<RANK>) -> Tensor<RANK> {
    /// A least-squares fit of `logit(Φ(x)) / x` in powers of `x²`, from the highest.
    const LOGIT: [f32; 5] = [2.281825e-6, -6.190735e-5, -2.45941e-4, 7.293142e-2, 1.5956584];
    let data = backend::is_pure_rust(&x.device()).then(|| x.to_data());
    let Some(values) = data.as_ref().and_then(|data| data.as_slice::<f32>().ok()) else {
        return burn::tensor::activation::gelu(x);
    };
    let logit = |x: &f32| {
        let x = x.clamp(-8.0, 8.0);
        x * LOGIT.iter().fold(0.0, |sum, term| sum * (x * x) + term)
    };
    let mut results = tweedie_kernels::sigmoid(&Vec::from_iter(values.iter().map(logit)));
    results.iter_mut().zip(values).for_each(|(gate, x)| *gate *= x);
    Tensor::from_data(TensorData::new(results, x.shape()), &x.device())
}

#[test]
fn gelu_has_the_value_of_burns_own() {
    let values = Vec::from_iter((-2000..=2000).map(|step| step as f32 / 100.0));
    let x = Tensor::<1>::from_floats(&values[..], &burn::tensor::Device::flex());
    let gap = gelu(x.clone()) - burn::tensor::activation::gelu(x);
    assert!(gap.abs().max().into_scalar::<f32>() < 1e-5);
}

#[test]
fn silu_has_the_value_and_gradient_of_burns_own() {
    let value_and_gradient = |function: fn(Tensor<1>) -> Tensor<1>| {
        let device = burn::tensor::Device::flex().autodiff();
        let x =
            Tensor::from_floats([-90.0, -3.0, -0.5, 0.0, 0.1, 2.0, 90.0], &device).require_grad();
        let y = function(x.clone());
        Tensor::cat(vec![x.grad(&y.clone().sum().backward()).unwrap(), y.inner()], 0)
    };
    let gap = value_and_gradient(silu) - value_and_gradient(burn::tensor::activation::silu);
    assert!(gap.abs().max().into_scalar::<f32>() < 1e-5);
}
