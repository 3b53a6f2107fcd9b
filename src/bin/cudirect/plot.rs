//! Line plots as SVG.

use std::path::Path;

use cudirect::{Error, Result};
use plotters::coord::Shift;
use plotters::coord::ranged1d::ValueFormatter;
use plotters::prelude::*;

/// Pixels of one panel.
const PANEL: (u32, u32) = (440, 340);
/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [u32; 8] = [0x999999, 0xe69f00, 0x56b4e9, 0x009e73, 0xcc79a7, 0x0072b2, 0xd55e00, 0x000000];
const BLUE: usize = 5;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Which axis is logarithmic. The other starts from zero.
#[derive(Clone, Copy, PartialEq)]
pub enum Scales {
    LogX,
    LogY,
}

/// Named lines. A single line gets no legend.
pub struct Panel {
    pub title: String,
    pub lines: Vec<(String, Vec<(f64, f64)>)>,
}

/// Fills a grid of so many `columns`, row by row. `axes` names x and y.
pub fn write(path: &Path, scales: Scales, axes: [&str; 2], panels: &[Panel], columns: usize) -> Result<()> {
    let rows = panels.len().div_ceil(columns);
    write_svg(path, (PANEL.0 * columns as u32, PANEL.1 * rows as u32), |page| {
        let areas = page.split_evenly((rows, columns));
        areas.into_iter().zip(panels).try_for_each(|(area, panel)| draw(&area, scales, axes, panel))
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

fn draw(area: &Area, scales: Scales, axes: [&str; 2], panel: &Panel) -> Drawn {
    let range = |coordinate: fn(&(f64, f64)) -> f64| {
        let values = panel.lines.iter().flat_map(|(_, points)| points).map(coordinate);
        (values.clone().reduce(f64::min).unwrap_or(1.0), values.reduce(f64::max).unwrap_or(1.0))
    };
    let ((left, right), (bottom, top)) = (range(|point| point.0), range(|point| point.1));
    let mut builder = ChartBuilder::on(area);
    builder.caption(&panel.title, ("sans-serif", 18)).margin(10).x_label_area_size(35).y_label_area_size(45);
    match scales {
        Scales::LogX => {
            let (x, y) = ((left / 1.5..right * 1.5).log_scale(), 0.0..top.max(f64::MIN_POSITIVE) * 1.05);
            fill(builder.build_cartesian_2d(x, y)?, scales, axes, panel)
        }
        Scales::LogY => {
            let (x, y) = (0.0..right.max(1.0), (bottom / 3.0..top.min(1e300) * 3.0).log_scale());
            fill(builder.y_label_area_size(55).build_cartesian_2d(x, y)?, scales, axes, panel)
        }
    }
}

fn fill<'a, 'b: 'a, X, Y>(
    mut chart: ChartContext<'a, SVGBackend<'b>, Cartesian2d<X, Y>>,
    scales: Scales,
    [x, y]: [&str; 2],
    panel: &Panel,
) -> Drawn
where
    X: Ranged<ValueType = f64> + ValueFormatter<f64>,
    Y: Ranged<ValueType = f64> + ValueFormatter<f64>,
{
    let power = |value: &f64| format!("{value:.0e}");
    let whole = |value: &f64| if value.fract() == 0.0 { value.to_string() } else { String::new() };
    let mut mesh = chart.configure_mesh();
    let corner = match scales {
        Scales::LogX => {
            mesh.x_label_formatter(&power);
            SeriesLabelPosition::UpperLeft
        }
        Scales::LogY => {
            mesh.x_label_formatter(&whole).y_label_formatter(&power);
            SeriesLabelPosition::UpperRight
        }
    };
    mesh.max_light_lines(0).x_desc(x).y_desc(y).draw()?;
    let alone = panel.lines.len() == 1;
    for ((name, points), colour) in
        panel.lines.iter().zip(COLOURS.iter().cycle().skip(if alone { BLUE } else { 0 }))
    {
        let [_, red, green, blue] = colour.to_be_bytes();
        let style = RGBColor(red, green, blue).filled().stroke_width(2);
        let line = chart.draw_series(
            LineSeries::new(points.iter().copied(), style).point_size(if points.len() <= 100 {
                2
            } else {
                0
            }),
        )?;
        line.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], style));
    }
    if alone {
        return Ok(());
    }
    chart.configure_series_labels().position(corner).background_style(WHITE.mix(0.8)).draw()
}
