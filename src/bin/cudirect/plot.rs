//! Line plots as SVG.

use std::path::Path;

use cudirect::{Error, Result};
use plotters::coord::Shift;
use plotters::prelude::*;

/// Pixels of one panel.
const PANEL: (u32, u32) = (440, 340);
/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [u32; 8] = [0x999999, 0xe69f00, 0x56b4e9, 0x009e73, 0xcc79a7, 0x0072b2, 0xd55e00, 0x000000];
const BLUE: usize = 5;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Named lines over a logarithmic x axis, with y from zero. A single line gets no legend.
pub struct Panel {
    pub title: String,
    pub lines: Vec<(String, Vec<(f64, f64)>)>,
}

/// Fills a grid of so many `columns`, row by row. `axes` names x and y.
pub fn write(path: &Path, axes: [&str; 2], panels: &[Panel], columns: usize) -> Result<()> {
    let rows = panels.len().div_ceil(columns);
    write_svg(path, (PANEL.0 * columns as u32, PANEL.1 * rows as u32), |page| {
        let areas = page.split_evenly((rows, columns));
        areas.into_iter().zip(panels).try_for_each(|(area, panel)| draw(&area, axes, panel))
    })
}

/// Writes what `content` draws on a page of so many pixels.
pub fn write_svg(path: &Path, size: (u32, u32), content: impl FnOnce(&Area) -> Drawn) -> Result<()> {
    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    let drawn = page.fill(&WHITE).and_then(|()| content(&page));
    drawn.and_then(|()| page.present()).map_err(|error| Error::External(error.into()))?;
    drop(page);
    cudirect::io::write_whole(path, |out| out.write_all(svg.as_bytes()))
}

fn draw(area: &Area, [x, y]: [&str; 2], panel: &Panel) -> Drawn {
    let points = || panel.lines.iter().flat_map(|(_, points)| points);
    let left = points().map(|point| point.0).fold(f64::MAX, f64::min);
    let (right, top) =
        points().fold((left, f64::MIN_POSITIVE), |most, point| (point.0.max(most.0), point.1.max(most.1)));
    let mut chart = ChartBuilder::on(area)
        .caption(&panel.title, ("sans-serif", 18))
        .margin(10)
        .x_label_area_size(35)
        .y_label_area_size(45)
        .build_cartesian_2d((left / 1.5..right * 1.5).log_scale(), 0.0..top * 1.05)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_desc(x)
        .y_desc(y)
        .x_label_formatter(&|x| format!("{x:.0e}"))
        .draw()?;
    let alone = panel.lines.len() == 1;
    for ((name, points), colour) in
        panel.lines.iter().zip(COLOURS.iter().cycle().skip(if alone { BLUE } else { 0 }))
    {
        let [_, red, green, blue] = colour.to_be_bytes();
        let style = RGBColor(red, green, blue).filled().stroke_width(2);
        let line = chart.draw_series(LineSeries::new(points.iter().copied(), style).point_size(2))?;
        line.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], style));
    }
    if alone {
        return Ok(());
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE.mix(0.8))
        .draw()
}
