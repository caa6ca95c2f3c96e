//! The two-Gaussians lesson, trained for real.

use crate::support::{Sandbox, floats, json};

#[test]
fn many_steps_find_the_clusters_and_one_shot_does_not() {
    let sandbox = Sandbox::new();
    let run = sandbox.tweedie("run two_gaussians");
    let rows = json(run.join("clusters.json"));
    let near = |row: &str| rows[row]["share_near_centre"].as_f64().unwrap();
    assert!(near("ancestral") > 0.96 && near("optimal") > 0.96 && near("scfdm") > 0.96, "{rows:#}");
    assert!((near("ideal") - near("real data")).abs() < 0.015, "{rows:#}");
    assert!(near("one_shot") < 0.4, "{rows:#}");
    assert!(
        (near("real data") - 0.983).abs() < 0.01 && (near("pure noise") - 0.11).abs() < 0.02,
        "{rows:#}"
    );
    for cluster in rows["ancestral"]["clusters"].as_array().unwrap() {
        assert!((cluster["share"].as_f64().unwrap() - 0.5).abs() < 0.05, "{cluster}");
    }
    let loss = json(run.join("metrics.json"))["smoothed_loss"].as_f64().unwrap();
    assert!((loss - 0.26).abs() < 0.02, "{loss}");
    assert_eq!(floats(run.join("samples.npy")), floats(run.join("runs/ancestral/samples.npy")));
    assert_eq!(
        sandbox.path("data/models").read_dir().unwrap().count(),
        1,
        "both rows share one network"
    );

    let summary = std::fs::read_to_string(run.join("summary.txt")).unwrap();
    let row = |label: &str| -> Vec<f64> {
        let line = summary.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap();
        line.split_whitespace().map(|cell| cell.parse().unwrap()).collect()
    };
    assert_eq!(row("alpha_bar"), [0.9999, 0.6869, 0.2198, 0.0324, 0.0022]);
    for (found, signal) in row("distance between the means").into_iter().zip(row("sqrt(abar)")) {
        assert!((found - 4.472 * signal).abs() < 0.1, "{summary}");
    }
    assert!(summary.is_ascii());
    for picture in ["forward_process.png", "loss.png", "clusters.png", "runs/one_shot/grid.png"] {
        image::open(run.join(picture)).unwrap();
    }
}
