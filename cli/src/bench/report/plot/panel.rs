//! One figure against size, with its legend.

use anyhow::Result;
use plotters::prelude::*;

use super::axis::{Axis, Sizes};
use super::pen::{Area, INK, Pen, Pixel, font};

pub const CHART_WIDTH: u32 = 760;
const LEAST_HEIGHT: u32 = 400;
const TITLE_HEIGHT: u32 = 40;
const LEGEND_LINE: u32 = 18;
/// More bands than this would hide each other, so each point gets a whisker.
const MOST_BANDS: usize = 6;
const GRID: RGBColor = RGBColor(0xe1, 0xe4, 0xe8);

pub struct Point {
    pub size: usize,
    pub value: f64,
    pub p99: Option<f64>,
}

pub struct Series {
    pub label: String,
    pub pen: Pen,
    pub points: Vec<Point>,
}

impl Series {
    /// The axis is broken between size 0 and the rest.
    fn pieces(&self) -> impl Iterator<Item = &[Point]> {
        self.points.chunk_by(|smaller, _| smaller.size > 0)
    }
}

pub struct Panel {
    pub title: String,
    pub show: fn(f64) -> String,
    pub series: Vec<Series>,
}

impl Panel {
    pub fn points(&self) -> impl Iterator<Item = &Point> + Clone {
        self.series.iter().flat_map(|series| &series.points)
    }

    /// Text cannot be measured without its font, so the legend's width is a generous guess.
    pub fn size(&self) -> (u32, u32) {
        let longest = self.series.iter().map(|series| series.label.chars().count()).max();
        let legend_height = TITLE_HEIGHT + LEGEND_LINE * (self.series.len() as u32 + 1);
        (CHART_WIDTH + 60 + 7 * longest.unwrap_or(0) as u32, legend_height.max(LEAST_HEIGHT))
    }

    /// `area` is the whole picture, in which the panel starts at `top`.
    pub fn draw(&self, area: &Area, top: u32, sizes: &Sizes) -> Result<()> {
        let has_bands = self.series.len() <= MOST_BANDS && !sizes.is_single();
        let spread = match self.points().any(|point| point.p99.is_some()) {
            true if has_bands => ", shaded up to p99",
            true => ", with a whisker up to p99",
            false => "",
        };
        area.draw_text(&format!("{}{spread}", self.title), &font(18), (90, top as i32 + 16))?;
        let values = self.points().flat_map(|point| [Some(point.value), point.p99]).flatten();
        let frame = area
            .clone()
            .shrink((0, top + TITLE_HEIGHT), (CHART_WIDTH, self.size().1 - TITLE_HEIGHT));
        let mut chart = ChartBuilder::on(&frame)
            .margin_bottom(10)
            .x_label_area_size(40)
            .y_label_area_size(90)
            .build_cartesian_2d(sizes.axis(), Axis::of_values(values, self.show))?;
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT).bold_line_style(GRID).axis_style(INK);
        mesh.label_style(font(15)).x_desc("size").draw()?;

        let place = |index: usize, size: usize, value: f64| {
            // Whiskers stand side by side.
            let spacing =
                if has_bands { 0.0 } else { sizes.room() / self.series.len().max(9) as f64 };
            let shift = (index as f64 - (self.series.len() - 1) as f64 / 2.0) * spacing;
            chart.backend_coord(&(sizes.position(size) + shift, value.log10()))
        };
        let mut lines = Vec::new();
        for (index, series) in self.series.iter().enumerate() {
            let at = |point: &Point, value| place(index, point.size, value);
            let span = |point: &Point| Some([at(point, point.value), at(point, point.p99?)]);
            for piece in series.pieces() {
                let spans: Vec<_> = piece.iter().filter_map(span).collect();
                draw_spread(area, series.pen, &spans, has_bands)?;
                let line: Vec<_> = piece.iter().map(|point| at(point, point.value)).collect();
                lines.push((series.pen, line));
            }
            draw_key(area, series, top + TITLE_HEIGHT + 8 + LEGEND_LINE * index as u32)?;
        }
        for (pen, line) in lines {
            pen.line(area, &line)?;
            line.into_iter().try_for_each(|point| pen.mark(area, point))?;
        }
        Ok(())
    }
}

/// Each span goes from a point to its p99.
fn draw_spread(area: &Area, pen: Pen, spans: &[[Pixel; 2]], as_band: bool) -> Result<()> {
    if as_band && spans.len() > 1 {
        let outline =
            spans.iter().map(|span| span[0]).chain(spans.iter().rev().map(|span| span[1]));
        return Ok(area.draw(&Polygon::new(outline.collect::<Vec<_>>(), pen.colour().mix(0.14)))?);
    }
    for &[point, (x, y)] in spans {
        area.draw(&PathElement::new(
            [point, (x, y), (x - 4, y), (x + 4, y)],
            pen.colour().mix(0.7),
        ))?;
    }
    Ok(())
}

fn draw_key(area: &Area, series: &Series, y: u32) -> Result<()> {
    let (x, y) = (CHART_WIDTH as i32 + 16, y as i32);
    series.pen.line(area, &[(x, y), (x + 28, y)])?;
    series.pen.mark(area, (x + 14, y))?;
    Ok(area.draw_text(&series.label, &font(15), (x + 36, y - 5))?)
}
