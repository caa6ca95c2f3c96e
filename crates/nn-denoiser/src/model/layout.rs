//! Names a network's weights, so that its layers need hold none.

use burn::tensor::{Device, Tensor, TensorData};

/// One tensor that a network expects.
pub struct Slot {
    /// As diffusers would name it.
    pub name: String,
    /// In PyTorch's order of axes.
    pub shape: Vec<usize>,
    /// A new network draws its values evenly from this range.
    pub initial: (f32, f32),
}

impl Slot {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

/// A layer's handle on one of its tensors.
#[derive(Clone, Copy)]
pub struct Weight<const RANK: usize> {
    index: usize,
    shape: [usize; RANK],
}

/// Collects the slots as the layers are made.
#[derive(Default)]
pub struct Layout(Vec<Slot>);

impl Layout {
    pub fn add<const RANK: usize>(
        &mut self,
        name: String,
        shape: [usize; RANK],
        initial: (f32, f32),
    ) -> Weight<RANK> {
        self.0.push(Slot { name, shape: shape.into(), initial });
        Weight { index: self.0.len() - 1, shape }
    }

    pub fn into_slots(self) -> Vec<Slot> {
        self.0
    }
}

/// One flat tensor for each slot.
#[derive(Clone)]
pub struct Weights(pub Vec<Tensor<1>>);

impl Weights {
    pub fn new(values: Vec<Vec<f32>>, device: &Device) -> Self {
        let upload = |values: Vec<f32>| {
            let shape = [values.len()];
            Tensor::from_data(TensorData::new(values, shape), device)
        };
        Self(values.into_iter().map(upload).collect())
    }

    /// Keeps a tensor that was computed from the others.
    pub fn push<const RANK: usize>(&mut self, tensor: Tensor<RANK>) -> Weight<RANK> {
        let weight = Weight { index: self.0.len(), shape: tensor.dims() };
        self.0.push(tensor.reshape([-1]));
        weight
    }

    pub fn get<const RANK: usize>(&self, weight: Weight<RANK>) -> Tensor<RANK> {
        self.0[weight.index].clone().reshape(weight.shape)
    }
}
