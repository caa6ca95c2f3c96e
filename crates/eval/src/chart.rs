//! Estimates with their error bars, as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::axis::Axis;
use crate::plot::{COLOURS, Drawn, FONT, load_font, shortened};
use crate::{Error, Estimate};

const WIDTH: u32 = 520;
const LINE_HEIGHT: u32 = 18;
/// About what a letter takes, in pixels.
const LETTER_WIDTH: usize = 7;
const MOST_IN_LEGEND: usize = 14;
/// More points than this are drawn as a bare line.
const MOST_MARKED: usize = 400;

pub struct Series {
    pub name: String,
    pub points: Vec<(f64, Estimate)>,
    /// It does not depend on the horizontal axis, so it is a dashed line from end to end.
    pub flat: bool,
}

/// A line for each of `series`, over a legend.
pub fn lines(across: Axis, figure: &str, series: &[Series]) -> Result<String, Error> {
    let estimates = || series.iter().flat_map(|series| &series.points).map(|point| point.1);
    let up = Axis::fitting(figure, estimates().flat_map(Estimate::interval));
    let named = Vec::from_iter(series.iter().enumerate().filter(|(_, one)| !one.name.is_empty()));
    let legend = Vec::from_iter(named.iter().step_by(named.len().div_ceil(MOST_IN_LEGEND).max(1)));
    let columns = if named.iter().all(|(_, one)| one.name.len() <= 30) { 2 } else { 1 };
    let legend_height = LINE_HEIGHT * legend.len().div_ceil(columns) as u32;
    let marked = estimates().count() <= MOST_MARKED;

    svg(320 + legend_height + 6, |canvas| {
        let (plot, below) = canvas.split_vertically(320);
        let mut chart = framed(&plot, &across, &up)?;
        for (index, one) in series.iter().enumerate() {
            let style = colour(index, series.len()).stroke_width(2);
            let place = |&(x, y): &(f64, Estimate)| (across.place(x), up.place(y.mean));
            if one.flat {
                let ends = [across.range().start, across.range().end];
                let line = one.points.iter().flat_map(|point| ends.map(|x| (x, place(point).1)));
                chart.draw_series(DashedLineSeries::new(Vec::from_iter(line), 6, 4, style))?;
                continue;
            }
            chart.draw_series(LineSeries::new(one.points.iter().map(place), style))?;
            for point in one.points.iter().filter(|_| marked || one.points.len() == 1) {
                let bar = point.1.interval().map(|end| (across.place(point.0), up.place(end)));
                chart.draw_series([PathElement::new(bar, style.stroke_width(1))])?;
                chart.draw_series([Circle::new(place(point), 3, style.filled())])?;
            }
        }
        for (position, &&(index, one)) in legend.iter().enumerate() {
            let x = 24 + (position % columns) as i32 * (WIDTH as i32 / 2 - 8);
            let y = (position / columns) as i32 * LINE_HEIGHT as i32 + 8;
            let style = colour(index, series.len()).stroke_width(3);
            below.draw(&PathElement::new([(x, y), (x + 18, y)], style))?;
            below.draw(&Text::new(shortened(&one.name, 64), (x + 24, y - 5), (FONT, 15)))?;
        }
        Ok(())
    })
}

/// A dot for each name, from the top down.
pub fn dots(figure: &str, named: &[(String, Estimate)]) -> Result<String, Error> {
    let across = Axis::fitting(figure, named.iter().flat_map(|(_, estimate)| estimate.interval()));
    let up = Axis::listing("", named.iter().rev().map(|(name, _)| shortened(name, 32)));
    svg(70 + 24 * named.len() as u32, |canvas| {
        let mut chart = framed(canvas, &across, &up)?;
        for (row, (_, estimate)) in named.iter().rev().enumerate() {
            let place = |value| (across.place(value), row as f64);
            chart.draw_series([PathElement::new(estimate.interval().map(place), COLOURS[0])])?;
            chart.draw_series([Circle::new(place(estimate.mean), 4, COLOURS[0].filled())])?;
        }
        Ok(())
    })
}

/// Many series are shaded in their order, since no more colours can be told apart.
fn colour(index: usize, count: usize) -> RGBColor {
    const MORE: [RGBColor; 3] =
        [RGBColor(140, 140, 140), RGBColor(136, 34, 85), RGBColor(153, 153, 51)];
    let own = COLOURS.into_iter().chain(MORE).nth(index);
    own.filter(|_| count <= COLOURS.len() + MORE.len()).unwrap_or_else(|| {
        let (r, g, b) =
            HSLColor(0.7 * (1.0 - index as f64 / count as f64), 0.75, 0.42).to_rgba().rgb();
        RGBColor(r, g, b)
    })
}

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn svg(height: u32, paint: impl FnOnce(&Canvas) -> Drawn) -> Result<String, Error> {
    load_font();
    let mut text = String::new();
    let canvas = SVGBackend::with_string(&mut text, (WIDTH, height)).into_drawing_area();
    canvas.fill(&WHITE).map_err(Error::new)?;
    paint(&canvas).map_err(Error::new)?;
    drop(canvas);
    Ok(text)
}

fn framed<'a, 'b>(
    canvas: &'a Canvas<'b>,
    across: &Axis,
    up: &Axis,
) -> Result<ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>, Box<dyn std::error::Error>> {
    let title_width = if up.title.is_empty() { 0 } else { 24 };
    let mut chart = ChartBuilder::on(canvas)
        .margin(10)
        .margin_right(20)
        .x_label_area_size(44)
        .y_label_area_size((title_width + 14 + LETTER_WIDTH * up.longest_label()) as u32)
        .build_cartesian_2d(across.clone(), up.clone())?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.08))
        .x_desc(shortened(&across.title, 60))
        .y_desc(shortened(&up.title, 40))
        .label_style((FONT, 15))
        .axis_desc_style((FONT, 16))
        .draw()?;
    Ok(chart)
}
