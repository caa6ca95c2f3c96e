use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use serde::Serialize;

/// The mean of each class that has points, in the order of the labels.
pub fn class_means(points: ArrayView2<f32>, labels: &[u32]) -> Array2<f64> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (row, label) in (0..points.nrows()).zip(labels) {
        members.entry(label).or_default().push(row);
    }
    let mut means = Array2::zeros((members.len(), points.ncols()));
    for (mut mean, rows) in means.rows_mut().into_iter().zip(members.values()) {
        rows.iter().for_each(|&row| {
            mean.zip_mut_with(&points.row(row), |total, &x| *total += f64::from(x))
        });
        mean /= rows.len() as f64;
    }
    means
}

/// How points gather around known centres.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Clusters {
    /// The share of the points that are within the radius of a centre.
    pub share_near_centre: f64,
    /// For each centre, the points that are nearest to it.
    pub clusters: Vec<Cluster>,
    /// The standard deviation of all the points along each axis.
    pub std_per_axis: Vec<f64>,
}

/// The points nearest to one centre. With too few of them, the figures are NaN.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cluster {
    /// Their share of all the points.
    pub share: f64,
    /// Their mean.
    pub centre: Vec<f64>,
    /// Their standard deviation, averaged over the axes.
    pub std: f64,
}

impl Clusters {
    /// Gives each point to the nearest of `centres`.
    pub fn around(centres: ArrayView2<f64>, radius: f64, points: ArrayView2<f32>) -> Self {
        let points = points.mapv(f64::from);
        let (mut members, mut near) = (vec![Vec::new(); centres.nrows()], 0);
        for (row, point) in points.rows().into_iter().enumerate() {
            let squared = |centre: ArrayView1<f64>| {
                centre.iter().zip(point).map(|(c, x)| (c - x).powi(2)).sum::<f64>()
            };
            let distances = centres.rows().into_iter().map(squared).enumerate();
            if let Some((nearest, squared)) =
                distances.min_by(|left, right| left.1.total_cmp(&right.1))
            {
                members[nearest].push(row);
                near += usize::from(squared <= radius * radius);
            }
        }
        let share = |count: usize| count as f64 / points.nrows() as f64;
        let cluster = |rows: Vec<usize>| {
            let own = points.select(Axis(0), &rows);
            let centre = (own.sum_axis(Axis(0)) / rows.len() as f64).to_vec();
            Cluster {
                share: share(rows.len()),
                centre,
                std: stds(&own).iter().sum::<f64>() / own.ncols() as f64,
            }
        };
        Self {
            share_near_centre: share(near),
            clusters: members.into_iter().map(cluster).collect(),
            std_per_axis: stds(&points),
        }
    }
}

fn stds(points: &Array2<f64>) -> Vec<f64> {
    if points.nrows() < 2 {
        vec![f64::NAN; points.ncols()]
    } else {
        points.std_axis(Axis(0), 1.0).to_vec()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn points_go_to_the_nearest_centre_however_far_it_is() {
        let centres = class_means(array![[9.0], [0.0], [11.0], [50.0]].view(), &[4, 1, 4, 7]);
        assert_eq!(centres, array![[0.0], [10.0], [50.0]]);
        let found =
            Clusters::around(centres.view(), 1.0, array![[-1.0], [1.0], [3.0], [10.0]].view());
        assert_eq!(found.share_near_centre, 0.75);
        assert_eq!(found.clusters[0], Cluster { share: 0.75, centre: vec![1.0], std: 2.0 });
        assert_eq!(found.clusters[2].share, 0.0);
    }
}
