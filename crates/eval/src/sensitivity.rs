use ndarray::{Array2, ArrayView2, ArrayView3, s};

/// The values in one batch of nudged images.
const BATCH_VALUES: usize = 1 << 20;

/// How the prediction at `pixel`, a row and a column, moves with each pixel of the image `x`.
///
/// It is a central difference over `step` each way, so it suits any `denoise`, at two rows for each
/// pixel. All of an input pixel's channels move together, and the output's are averaged. Nothing
/// moves a pixel that is outside the image.
///
/// # Shapes
/// `x` is `[channels, height, width]`, and the result `[height, width]`. `denoise` maps a batch of
/// flattened images to one of the same shape.
pub fn sensitivity<E>(
    x: ArrayView3<f32>,
    pixel: [usize; 2],
    step: f32,
    mut denoise: impl FnMut(ArrayView2<f32>) -> Result<Array2<f32>, E>,
) -> Result<Array2<f32>, E> {
    let (_, height, width) = x.dim();
    let mut map = Array2::zeros((height, width));
    if pixel[0] >= height || pixel[1] >= width || x.is_empty() {
        return Ok(map);
    }
    let (flat, plane) = (x.flatten(), height * width);
    let channels_of = |pixel: usize| s![pixel..; plane];
    for inputs in Vec::from_iter(0..plane).chunks((BATCH_VALUES / 2 / x.len()).max(1)) {
        let mut batch = Array2::zeros((2 * inputs.len(), x.len())) + &flat;
        for (index, mut row) in batch.rows_mut().into_iter().enumerate() {
            let mut nudged = row.slice_mut(channels_of(inputs[index / 2]));
            nudged += if index % 2 == 0 { step } else { -step };
        }
        let outputs = denoise(batch.view())?.map_axis(ndarray::Axis(1), |row| {
            row.slice(channels_of(pixel[0] * width + pixel[1])).mean().unwrap_or_default()
        });
        for (pair, input) in outputs.exact_chunks(2).into_iter().zip(inputs) {
            map[[input / width, input % width]] = (pair[0] - pair[1]) / (2.0 * step);
        }
    }
    Ok(map)
}

#[test]
fn it_finds_a_row_of_the_jacobian_and_not_a_column() {
    // Each value becomes three times the next.
    let shifted = |x: ArrayView2<f32>| {
        let next = |(row, column)| 3.0 * x.get((row, column + 1)).unwrap_or(&0.0);
        Ok::<_, ()>(Array2::from_shape_fn(x.dim(), next))
    };
    let map = sensitivity(ndarray::Array3::ones((2, 2, 3)).view(), [1, 0], 0.5, shifted);
    assert_eq!(map, Ok(ndarray::array![[0.0, 0.0, 0.0], [0.0, 3.0, 0.0]]));
}
