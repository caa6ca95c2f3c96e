//! Small images, enlarged and set in labelled rows.

use image::imageops::replace;
use image::{DynamicImage, RgbImage};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::plot::{FONT, draw, shortened};
use crate::{Error, Picture};

/// Images are enlarged by a whole factor, to at least this height.
const LEAST_HEIGHT: u32 = 84;
const MOST_FACTOR: u32 = 16;
const GAP: u32 = 8;

/// A label, and a picture for each column.
pub type Row = (String, Vec<Picture>);

impl Picture {
    /// `rows` under `headings`, of which there may be none.
    pub(crate) fn sheet(headings: &[String], rows: &[Row]) -> Result<Self, Error> {
        let labels = Vec::from_iter(rows.iter().map(|(label, _)| shortened(label, 44)));
        let cells = rows.iter().map(|(_, cells)| Vec::from_iter(cells.iter().map(enlarged)));
        let cells = Vec::from_iter(cells);
        let largest = |side: fn(&RgbImage) -> u32| cells.iter().flatten().map(side).max();
        let [across, down] =
            [RgbImage::width, RgbImage::height].map(|side| largest(side).unwrap_or(0) + GAP);
        let letters = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
        let (left, top) =
            (11 * letters as u32 + 3 * GAP, if headings.is_empty() { GAP } else { 32 });
        let columns = cells.iter().map(Vec::len).max().unwrap_or(0);

        let size =
            (left as usize + across as usize * columns, top as usize + down as usize * rows.len());
        let Self(mut sheet) = draw(size, |canvas| {
            let style = |side| TextStyle::from((FONT, 20)).pos(Pos::new(side, VPos::Center));
            for (row, label) in (0..).zip(&labels) {
                let place = ((left - GAP) as i32, (top + down * row + down / 2) as i32);
                canvas.draw_text(label, &style(HPos::Right), place)?;
            }
            for (column, heading) in (0..).zip(headings) {
                let place = ((left + across * column + (across - GAP) / 2) as i32, top as i32 / 2);
                canvas.draw_text(heading, &style(HPos::Center), place)?;
            }
            Ok(())
        })?;
        if let DynamicImage::ImageRgb8(sheet) = &mut sheet {
            for (row, cells) in (0..).zip(&cells) {
                for (column, cell) in (0..).zip(cells) {
                    replace(
                        sheet,
                        cell,
                        (left + across * column).into(),
                        (top + down * row).into(),
                    );
                }
            }
        }
        Ok(Self(sheet))
    }
}

fn enlarged(Picture(image): &Picture) -> RgbImage {
    let image = image.to_rgb8();
    let factor = LEAST_HEIGHT.div_ceil(image.height().max(1)).min(MOST_FACTOR);
    RgbImage::from_fn(image.width() * factor, image.height() * factor, |x, y| {
        image[(x / factor, y / factor)]
    })
}
