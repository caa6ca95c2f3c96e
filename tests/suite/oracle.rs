//! The `denoise` command against `oracle/reference.py` in float64.

use ndarray::Axis;

use crate::support::{Sandbox, fixture, floats, json, largest_gap};

fn matches_the_oracle(name: &str) {
    check(name, |sandbox, words, timestep| {
        sandbox.tweedie(&format!(
            "denoise {words} --input x.npy --timestep {timestep} --output x0.npy"
        ));
    });
}

/// In this process, so that each kernel is compiled once.
#[test]
#[cfg(feature = "all-backends")]
fn every_fixture_on_devices() {
    use tweedie::{Config, Workbench};

    let registry = tweedie::registry();
    let cuda = tweedie::Device::all_cuda().into_iter().take(1).map(|gpu| gpu.to_string());
    let devices = Vec::from_iter(cuda.chain(["wgpu".into()]));
    for (device, name) in devices.iter().flat_map(|device| {
        ["grey", "colour", "few", "points", "fashion"].map(|name| (device, name))
    }) {
        check(name, |sandbox, words, timestep| {
            let mut config = Config::load(None, &Vec::from_iter(words.split(' '))).unwrap();
            config.dataset.path = config.dataset.path.map(|path| sandbox.path("").join(path));
            (config.paths.root, config.experiment.device) = (sandbox.path("data"), device.into());
            let [input, output] = ["x.npy", "x0.npy"].map(|name| sandbox.path(name));
            Workbench::new(&registry).denoise(&config, &input, timestep, &output).unwrap();
        });
    }
}

/// `denoise` takes overrides and a timestep, and turns `x.npy` into `x0.npy`.
fn check(name: &str, denoise: impl Fn(&Sandbox, &str, usize)) {
    let sandbox = Sandbox::new();
    let mut dataset = "dataset.name=fashion_mnist_2k".to_owned();
    if name != "fashion" {
        sandbox.bring(&format!("oracle/{name}.npy"));
        dataset = format!("dataset.path=oracle/{name}.npy");
    }
    let cases = json(fixture("oracle/cases.json"));
    let [inputs, outputs] =
        ["x", "x0"].map(|kind| floats(fixture(&format!("oracle/{name}_{kind}.npy"))));
    for (model, outputs) in
        cases["models"][name].as_array().unwrap().iter().zip(outputs.outer_iter())
    {
        let model = format!("model.name={} model.params={}", model[0], model[1]);
        for (index, timestep) in cases["timesteps"].as_array().unwrap().iter().enumerate() {
            sandbox.write_npy("x.npy", &inputs.index_axis(Axis(0), index));
            denoise(&sandbox, &format!("{dataset} {model}"), timestep.as_u64().unwrap() as usize);
            let error =
                largest_gap(&floats(sandbox.path("x0.npy")), &outputs.index_axis(Axis(0), index));
            assert!(error < 2e-3, "{model} on {name} is off by {error} at {timestep}");
        }
    }
}

#[test]
fn grey_images_with_near_duplicates() {
    matches_the_oracle("grey");
}

#[test]
fn colour_images_that_are_not_square() {
    matches_the_oracle("colour");
}

#[test]
fn fewer_images_than_pixels() {
    matches_the_oracle("few");
}

#[test]
fn points() {
    matches_the_oracle("points");
}

#[test]
fn the_shipped_images() {
    matches_the_oracle("fashion");
}
