//! How a series is told from the others: by colour, and for grey print by marker and dashes too.

use plotters::coord::Shift;
use plotters::prelude::*;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Pixel = (i32, i32);

pub const INK: RGBColor = RGBColor(0x24, 0x29, 0x2f);

const COLOURS: [RGBColor; 9] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0x88, 0x44, 0xbb),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x44, 0x44, 0x44),
    RGBColor(0xe0, 0x60, 0xa8),
    RGBColor(0x40, 0xb0, 0xe0),
    RGBColor(0x88, 0x22, 0x33),
];

/// Their number shares no factor with that of the colours, so 45 pens differ.
const MARKERS: [&[Pixel]; 5] = [
    &[(4, 2), (2, 4), (-2, 4), (-4, 2), (-4, -2), (-2, -4), (2, -4), (4, -2)],
    &[(4, 4), (-4, 4), (-4, -4), (4, -4)],
    &[(0, -5), (5, 4), (-5, 4)],
    &[(0, -5), (5, 0), (0, 5), (-5, 0)],
    &[(0, 5), (5, -4), (-5, -4)],
];

/// The viewer chooses the font, so none is needed here.
pub fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

#[derive(Clone, Copy)]
pub struct Pen {
    pub number: usize,
    /// Dashed and hollow: the first of two that are compared.
    pub is_baseline: bool,
}

impl Pen {
    pub fn colour(self) -> RGBColor {
        COLOURS[self.number % COLOURS.len()]
    }

    pub fn line(self, area: &Area, points: &[Pixel]) -> anyhow::Result<()> {
        let (points, stroke) = (points.to_vec(), self.colour().stroke_width(2));
        match self.is_baseline {
            _ if points.len() < 2 => {}
            true => area.draw(&plotters::element::DashedPathElement::new(points, 6, 4, stroke))?,
            false => area.draw(&PathElement::new(points, stroke))?,
        }
        Ok(())
    }

    pub fn mark(self, area: &Area, (x, y): Pixel) -> anyhow::Result<()> {
        let marker = MARKERS[self.number % MARKERS.len()];
        let mut outline: Vec<_> = marker.iter().map(|(dx, dy)| (x + dx, y + dy)).collect();
        let fill = if self.is_baseline { WHITE } else { self.colour() };
        area.draw(&Polygon::new(outline.clone(), fill))?;
        outline.push(outline[0]);
        Ok(area.draw(&PathElement::new(outline, self.colour()))?)
    }
}
