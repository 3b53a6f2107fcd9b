//! A plane through the room, drawn in bands of colour.

use std::path::Path;
use std::str::FromStr;

use cudirect::Result;
use plotters::prelude::*;

use crate::plot::{Area, Drawn, write_svg};

const AXES: [&str; 3] = ["x", "y", "z"];
const BANDS: usize = 24;
/// The most cells along an edge of the picture, which has about as many pixels.
const MOST_CELLS: usize = 480;

/// The plane of points nearest to a coordinate along one axis.
#[derive(Clone, Copy)]
pub struct Slice {
    axis: usize,
    at: f64,
}

impl FromStr for Slice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('=').and_then(|(name, at)| {
            let axis = AXES.iter().position(|axis| axis.eq_ignore_ascii_case(name.trim()))?;
            Some(Self { axis, at: at.trim().parse().ok().filter(|at| (-1.0..=1.0).contains(at))? })
        });
        parsed.ok_or("expected x, y or z with a coordinate from -1 to 1, as in z=-0.25")
    }
}

impl Slice {
    /// Through the radiator and the cold wall.
    pub const USUAL: Self = Self { axis: 2, at: -1.0 / 3.0 };

    pub fn draw(self, path: &Path, n: usize, u: &[f64]) -> Result<()> {
        let (last, cells) = ((n - 1) as f64, n.min(MOST_CELLS));
        let plane = ((self.at + 1.0) / 2.0 * last).round() as usize;
        let [across, up] = [[1, 2], [0, 2], [0, 1]][self.axis];
        let along =
            |axis: usize, cell: usize| (cell * (n - 1) + cells / 2 - 1) / (cells - 1) * n.pow(axis as u32);
        let value = |cell: usize| {
            u[plane * n.pow(self.axis as u32) + along(across, cell % cells) + along(up, cell / cells)]
        };
        let values: Vec<f64> = (0..cells * cells).map(value).collect();
        let (low, high) =
            values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (value.min(low), value.max(high)));
        // A wall has one temperature, and the scale still needs a length.
        let range = [low, high.max(low + 1e-3 * low.abs().max(1.0))];
        let title = format!("u at {} = {:.3}", AXES[self.axis], -1.0 + 2.0 * plane as f64 / last);
        write_svg(path, (660, 580), |page| {
            let (left, right) = page.titled(&title, ("sans-serif", 18))?.split_horizontally(560);
            draw_field(&left, [AXES[across], AXES[up]], &values, range)?;
            draw_scale(&right, range)
        })
    }
}

fn draw_field(area: &Area, [x, y]: [&str; 2], values: &[f64], [low, high]: [f64; 2]) -> Drawn {
    let mut chart = ChartBuilder::on(area)
        .margin(12)
        .x_label_area_size(40)
        .y_label_area_size(45)
        .build_cartesian_2d(-1.0..1.0, -1.0..1.0)?;
    let cells = values.len().isqrt();
    let edge = |cell: usize| (-1.0 + (2.0 * cell as f64 - 1.0) / (cells - 1) as f64).clamp(-1.0, 1.0);
    let band = |value: &f64| (((value - low) / (high - low) * BANDS as f64) as usize).min(BANDS - 1);
    for (row, line) in values.chunks(cells).enumerate() {
        let mut first = 0;
        chart.draw_series(line.chunk_by(|a, b| band(a) == band(b)).map(|run| {
            first += run.len();
            Rectangle::new(
                [(edge(first - run.len()), edge(row)), (edge(first), edge(row + 1))],
                colour(band(&run[0])),
            )
        }))?;
    }
    chart.configure_mesh().disable_mesh().x_desc(x).y_desc(y).draw()
}

fn draw_scale(area: &Area, [low, high]: [f64; 2]) -> Drawn {
    let mut chart = ChartBuilder::on(area)
        .margin(12)
        .margin_bottom(52)
        .right_y_label_area_size(55)
        .build_cartesian_2d(0.0..1.0, low..high)?;
    let edge = |band: usize| low + (high - low) * band as f64 / BANDS as f64;
    chart.draw_series(
        (0..BANDS).map(|band| Rectangle::new([(0.0, edge(band)), (1.0, edge(band + 1))], colour(band))),
    )?;
    let label =
        |value: &f64| if (high - low) > 1e5 { format!("{value:.1e}") } else { format!("{}", *value as f32) };
    chart.configure_mesh().disable_mesh().label_style(("sans-serif", 12)).y_label_formatter(&label).draw()
}

fn colour(band: usize) -> ShapeStyle {
    ViridisRGB::get_color(band as f64 / (BANDS - 1) as f64).filled()
}
