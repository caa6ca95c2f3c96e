//! The `denoise` command against `oracle/reference.py` in float64.

use ndarray::Axis;

use crate::support::{Sandbox, fixture, floats, json, largest_gap};

fn matches_the_oracle(name: &str) {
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
            let line = format!(
                "denoise {dataset} {model} --input x.npy --timestep {timestep} --output x0.npy"
            );
            let error =
                largest_gap(&floats(sandbox.tweedie(&line)), &outputs.index_axis(Axis(0), index));
            assert!(error < 2e-3, "{line} is off by {error}");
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
