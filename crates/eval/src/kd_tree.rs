//! Nearest neighbours in a few dimensions, where datasets are too long to scan for every sample.

use ndarray::ArrayView1;
use tweedie_data::{Dataset, Values};

const DIMENSIONS: usize = 3;
const LEAF: usize = 32;

/// Its coordinates, padded with zeros, and its position in the dataset.
type Point = ([f32; DIMENSIONS], u32);

/// Each span's middle point splits the rest of it, along each axis in turn.
pub struct KdTree {
    points: Vec<Point>,
    width: usize,
}

impl KdTree {
    /// `None` unless the dataset holds points of at most three dimensions.
    pub fn of(dataset: &Dataset) -> Option<Self> {
        let width = dataset.width();
        let (Values::Floats(floats), ..=DIMENSIONS) = (dataset.values(), width) else {
            return None;
        };
        let mut points = Vec::from_iter(floats.chunks(width).map(padded).zip(0..));
        arrange(&mut points, 0, width);
        Some(Self { points, width })
    }

    /// The nearest point, and the nearest that differs from it.
    pub fn two_nearest(&self, query: ArrayView1<f32>) -> (usize, Option<usize>) {
        let query = padded(&query.to_vec()).map(f64::from);
        let mut search = Search { query, width: self.width, best: [(f64::INFINITY, None); 2] };
        search.visit(&self.points, 0, [0.0; DIMENSIONS]);
        let [first, second] = search.best.map(|(_, point)| point.map(|point| point.1 as usize));
        (first.unwrap_or_default(), second)
    }
}

fn padded(values: &[f32]) -> [f32; DIMENSIONS] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(0.0))
}

fn arrange(points: &mut [Point], axis: usize, width: usize) {
    if points.len() > LEAF {
        let along = |left: &Point, right: &Point| left.0[axis].total_cmp(&right.0[axis]);
        let (below, _, above) = points.select_nth_unstable_by(points.len() / 2, along);
        let next = (axis + 1) % width;
        rayon::join(|| arrange(below, next, width), || arrange(above, next, width));
    }
}

struct Search {
    query: [f64; DIMENSIONS],
    width: usize,
    /// With their squared distances.
    best: [(f64, Option<Point>); 2],
}

impl Search {
    /// `gaps` is how far the query lies outside the box of `points`, along each axis.
    fn visit(&mut self, points: &[Point], axis: usize, mut gaps: [f64; DIMENSIONS]) {
        if gaps.iter().map(|gap| gap * gap).sum::<f64>() >= self.best[1].0 {
            return;
        }
        if points.len() <= LEAF {
            return points.iter().for_each(|&point| self.offer(point));
        }
        let middle = points.len() / 2;
        let (below, above) = (&points[..middle], &points[middle + 1..]);
        let gap = self.query[axis] - f64::from(points[middle].0[axis]);
        let (near, far) = if gap < 0.0 { (below, above) } else { (above, below) };
        self.offer(points[middle]);
        self.visit(near, (axis + 1) % self.width, gaps);
        gaps[axis] = gap;
        self.visit(far, (axis + 1) % self.width, gaps);
    }

    fn offer(&mut self, point: Point) {
        let squared =
            point.0.iter().zip(self.query).map(|(&y, x)| (x - f64::from(y)).powi(2)).sum();
        let [first, second] = self.best;
        if squared < first.0 {
            self.best = [(squared, Some(point)), first];
        } else if squared < second.0 && first.1.is_none_or(|first| first.0 != point.0) {
            self.best[1] = (squared, Some(point));
        }
    }
}
