//! Pictures with axes.

use std::ops::Range;
use std::sync::Once;

use image::RgbImage;
use ndarray::{ArrayView1, ArrayView2};
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::{Error, Picture};

pub const FONT: &str = "sans-serif";
const GREY: RGBColor = RGBColor(190, 190, 190);
/// Okabe and Ito's colours, which stay apart for colour-blind readers.
pub const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

/// One scatter plot, of the first two coordinates of its points.
#[derive(Debug, Clone, Copy)]
pub struct Panel<'a> {
    /// The text above it.
    pub title: &'a str,
    /// The points.
    pub points: ArrayView2<'a, f32>,
    /// Colours the points by class. May be empty.
    pub labels: &'a [u32],
}

pub type Drawn = Result<(), Box<dyn std::error::Error>>;

impl Picture {
    /// Panels on common axes, each over `backdrop` in grey. The axes leave out the furthest 1% of
    /// a panel's points on each side, so that a few strays do not shrink the rest.
    pub fn scatter(panels: &[Panel], backdrop: Option<ArrayView2<f32>>) -> Result<Self, Error> {
        const SIDE: usize = 400;
        let sets: Vec<_> = panels
            .iter()
            .map(|panel| panel.points.view())
            .chain(backdrop.as_ref().map(|set| set.view()))
            .collect();
        let [across, up] = square_limits(&sets);
        // Room for the longest number on the upright axis, with its sign and its decimals.
        let digits = up.start.abs().max(up.end.abs()).log10().max(0.0)
            + (-(up.end - up.start).log10()).max(0.0);
        let margin = 36 + 8 * digits.min(12.0) as u32;
        let rows = panels.len().div_ceil(5).max(1);
        let columns = panels.len().div_ceil(rows).max(1);
        draw((SIDE * columns, SIDE * rows), |canvas| {
            for (panel, area) in panels.iter().zip(canvas.split_evenly((rows, columns))) {
                let mut chart = framed(&area, panel.title, 36)
                    .y_label_area_size(margin)
                    .build_cartesian_2d(across.clone(), up.clone())?;
                chart
                    .configure_mesh()
                    .disable_mesh()
                    .x_labels(6)
                    .y_labels(6)
                    .label_style((FONT, 13))
                    .draw()?;
                let size = if panel.points.nrows() > 256 { 1 } else { 3 };
                let class = |row| {
                    COLOURS
                        [panel.labels.get(row).map_or(0, |&label| label as usize % COLOURS.len())]
                };
                let grey = backdrop
                    .iter()
                    .flat_map(|set| set.rows())
                    .map(|point| (plane(point), 1, GREY.filled()));
                let own = panel.points.rows().into_iter().enumerate();
                let own =
                    own.map(|(row, point)| (plane(point), size, class(row).mix(0.6).filled()));
                let inside =
                    grey.chain(own).filter(|((x, y), ..)| across.contains(x) && up.contains(y));
                chart.draw_series(
                    inside.map(|(point, size, style)| Circle::new(point, size, style)),
                )?;
            }
            Ok(())
        })
    }

    /// The loss at each step, under the `smoothed` loss.
    pub fn loss_curve(losses: &[f32], smoothed: &[f32]) -> Result<Self, Error> {
        // A spike would flatten the rest, so it is cut off.
        let high = 1.2 * smoothed.iter().copied().fold(1e-6, f32::max);
        draw((800, 450), |canvas| {
            let mut chart = framed(canvas, "training loss", 60)
                .build_cartesian_2d(0..losses.len().max(1), 0.0..high)?;
            let mut mesh = chart.configure_mesh();
            mesh.light_line_style(TRANSPARENT)
                .x_desc("step")
                .y_desc("mean squared error")
                .label_style((FONT, 13));
            mesh.y_label_formatter(&|loss| format!("{loss:.2}")).draw()?;
            for (curve, style) in
                [(losses, GREY.stroke_width(1)), (smoothed, COLOURS[0].stroke_width(2))]
            {
                chart.draw_series(LineSeries::new(
                    curve.iter().map(|loss| loss.min(high)).enumerate(),
                    style,
                ))?;
            }
            Ok(())
        })
    }
}

/// A font of our own makes the same picture on every machine, even one with no fonts.
pub fn load_font() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        drop(plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular()))
    });
}

/// A user's text on one line of at most `most` characters, without its middle if need be.
pub fn shortened(text: &str, most: usize) -> String {
    let mut letters = Vec::from_iter(text.chars().map(|c| if c.is_control() { ' ' } else { c }));
    if letters.len() > most {
        letters.splice(most / 3..letters.len() - (most - most / 3 - 1), ['…']);
    }
    String::from_iter(letters)
}

pub fn draw(
    size: (usize, usize),
    paint: impl FnOnce(&DrawingArea<BitMapBackend, Shift>) -> Drawn,
) -> Result<Picture, Error> {
    load_font();
    let size = (size.0 as u32, size.1 as u32);
    let mut image = RgbImage::from_pixel(size.0, size.1, [255; 3].into());
    paint(&BitMapBackend::with_buffer(&mut image, size).into_drawing_area()).map_err(Error::new)?;
    Ok(Picture(image.into()))
}

fn framed<'a, 'b, B: DrawingBackend>(
    area: &'a DrawingArea<B, Shift>,
    title: &str,
    left: u32,
) -> ChartBuilder<'a, 'b, B> {
    let mut chart = ChartBuilder::on(area);
    chart
        .caption(shortened(title, 36), (FONT, 18))
        .margin(12)
        .x_label_area_size(left * 2 / 3)
        .y_label_area_size(left);
    chart
}

pub fn plane(point: ArrayView1<f32>) -> (f64, f64) {
    let coordinate = |axis| point.get(axis).map_or(0.0, |&value| f64::from(value));
    (coordinate(0), coordinate(1))
}

/// Two axes of equal length.
pub fn square_limits(sets: &[ArrayView2<f32>]) -> [Range<f64>; 2] {
    let extent = |pick: fn((f64, f64)) -> f64| {
        let trimmed = sets.iter().filter_map(|set| {
            let mut values: Vec<_> = set
                .rows()
                .into_iter()
                .map(plane)
                .map(pick)
                .filter(|value| value.is_finite())
                .collect();
            values.sort_by(f64::total_cmp);
            let strays = values.len() / 100;
            Some((*values.get(strays)?, values[values.len() - 1 - strays]))
        });
        trimmed.reduce(|all, set| (all.0.min(set.0), all.1.max(set.1))).unwrap_or((0.0, 0.0))
    };
    let extents = [extent(|point| point.0), extent(|point| point.1)];
    let reach = extents
        .iter()
        .map(|(low, high)| (0.65 * (high - low)).max(1e-6 * high.abs()))
        .fold(1e-6, f64::max);
    extents.map(|(low, high)| low.midpoint(high) - reach..low.midpoint(high) + reach)
}
