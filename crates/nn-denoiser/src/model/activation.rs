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

#[test]
fn it_has_the_value_and_gradient_of_burns_own() {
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
