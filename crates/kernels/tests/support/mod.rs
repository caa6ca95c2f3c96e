use tweedie_kernels::Device;

/// Every GPU that this build has code for. CUDA counts only where there is a card.
pub fn gpus() -> Vec<Device> {
    let wgpu = cfg!(feature = "wgpu").then_some(Device::Wgpu);
    wgpu.into_iter().chain(Device::all_cuda().into_iter().take(1)).collect()
}
