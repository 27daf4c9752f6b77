//! The residual history as an SVG picture.

use sparsum::{Attempt, Report, Status};
use sparsum_cli::printable;

use crate::solve::history::{History, Stretch};

const WIDTH: f64 = 760.0;
/// The edges of the frame around the curves.
const LEFT: f64 = 72.0;
const RIGHT: f64 = 736.0;
const TOP: f64 = 52.0;
const BOTTOM: f64 = 376.0;
/// The first line of the legend, the height of an attempt there, and the characters of a line.
const LEGEND: f64 = 440.0;
const ENTRY: f64 = 34.0;
const LINE_LENGTH: usize = 100;
/// Okabe and Ito's, which colour-blind readers can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const GREY: &str = "#bbb";

/// Pairs of an iteration and a residual.
type Curve = Vec<(usize, f64)>;

/// Of several right-hand sides, the one with the most attempts is in colour and the others in grey.
pub fn draw(name: &str, history: &History, reports: &[Report]) -> String {
    let effort = |&column: &usize| (reports[column].attempts.len(), reports[column].iterations);
    let chosen = (0..reports.len()).rev().max_by_key(effort).expect("there is a right-hand side");
    let stretches = |column| history.stretches(column, &reports[column]);
    let curves: Vec<_> =
        (0..reports.len()).map(|column| curves(&stretches(column), history)).collect();
    let report = &reports[chosen];
    let tolerance = report.parameters["solver"]["tol"].as_f64().unwrap_or(0.0);
    let ends = report.attempts.iter().map(|attempt| (0, attempt.residual));
    let axes = Axes::around(curves.iter().flatten().flatten().copied().chain(ends), tolerance);

    let Report { status, residual, iterations, .. } = report;
    let measure = match status {
        Status::Incompatible => "relative residual, without the incompatible part",
        _ => "relative residual",
    };
    let name = name.rsplit('/').next().unwrap_or(name);
    let (status, count) = (status.name().replace('_', " "), reports.len());
    let which =
        if count > 1 { format!(", column {} of {count}", chosen + 1) } else { String::new() };
    let title = format!("{name}{which}: {status} at {residual:.1e} in iteration {iterations}");
    let mut parts =
        vec![text([LEFT, 24.0], r#"font-weight="bold""#, &title), axes.grid(tolerance, measure)];
    let others = curves.iter().enumerate().filter(|(column, _)| *column != chosen);
    parts.extend(others.flat_map(|(_, curves)| curves).map(|curve| axes.curve(curve, GREY)));
    let mut flag = 0.0;
    for (place, (stretch, curve)) in stretches(chosen).iter().zip(&curves[chosen]).enumerate() {
        // An attempt may be over as soon as it starts, and its number still needs room.
        flag = (axes.x(stretch.start) + 3.0).max(flag + 11.0);
        parts.push(attempt(&axes, place, flag, stretch, curve));
    }
    let height = LEGEND + ENTRY * report.attempts.len() as f64;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
{}</svg>
"#,
        parts.concat()
    )
}

/// A curve for each attempt, which begins at the best iterate so far where that is known.
fn curves(stretches: &[Stretch<'_>], history: &History) -> Vec<Curve> {
    let mut best = history.starts_from_zero.then_some(1.0);
    let curve = |Stretch { attempt, start, points }: &Stretch<'_>| {
        let first = best.map(|residual| (*start, residual));
        best = Some(best.map_or(attempt.residual, |best: f64| best.min(attempt.residual)));
        let rest = points.iter().map(|point| (point.iteration, point.residual));
        first.into_iter().chain(rest).filter(|point| point.1.is_finite()).collect()
    };
    stretches.iter().map(curve).collect()
}

/// A line where it starts, its number at `flag`, its curve, a dot at its true residual, and its legend.
fn attempt(axes: &Axes, place: usize, flag: f64, stretch: &Stretch<'_>, curve: &Curve) -> String {
    let Attempt { method, iterations, residual, outcome, .. } = stretch.attempt;
    let (colour, number) = (COLOURS[place % COLOURS.len()], place + 1);
    let [start, end] = [0, *iterations].map(|done| axes.x(stretch.start + done));
    let (fill, row) = (format!(r#"fill="{colour}""#), LEGEND + ENTRY * place as f64);
    let ending = format!("{outcome}, at {residual:.1e}; iterations: {iterations}");
    [
        line(
            [start, TOP - 14.0],
            [start, BOTTOM],
            &format!(r#"stroke="{colour}" stroke-dasharray="2 3""#),
        ),
        text([flag, TOP - 4.0], &fill, &number.to_string()),
        axes.curve(curve, colour),
        format!("<circle cx=\"{end:.1}\" cy=\"{:.1}\" r=\"3.5\" {fill}/>\n", axes.y(*residual)),
        line(
            [LEFT - 26.0, row - 4.0],
            [LEFT - 6.0, row - 4.0],
            &format!(r#"stroke="{colour}" stroke-width="3""#),
        ),
        text([LEFT, row], "", &format!("{number}. {method}")),
        text([LEFT + 15.0, row + 15.0], r#"fill="dimgray""#, &ending),
    ]
    .concat()
}

struct Axes {
    iterations: usize,
    /// The powers of ten at the bottom and at the top.
    decades: [i32; 2],
}

impl Axes {
    fn around(points: impl Iterator<Item = (usize, f64)>, tolerance: f64) -> Self {
        let mut axes = Self { iterations: 1, decades: [-1, 0] };
        for (iteration, residual) in points.chain([(0, 0.5 * tolerance)]) {
            axes.iterations = axes.iterations.max(iteration);
            if residual.is_normal() {
                let ([low, high], power) = (axes.decades, residual.log10());
                axes.decades = [low.min(power.floor() as i32), high.max(power.ceil() as i32)];
            }
        }
        axes
    }

    fn x(&self, iteration: usize) -> f64 {
        LEFT + (RIGHT - LEFT) * iteration as f64 / self.iterations as f64
    }

    /// Zero lies on the bottom edge, and what is not finite on the top.
    fn y(&self, residual: f64) -> f64 {
        let [low, high] = self.decades.map(f64::from);
        let power = residual.log10().min(high).max(low);
        BOTTOM - (BOTTOM - TOP) * (power - low) / (high - low)
    }

    fn curve(&self, curve: &Curve, colour: &str) -> String {
        let point = |&(iteration, residual): &(usize, f64)| {
            format!("{:.1},{:.1} ", self.x(iteration), self.y(residual))
        };
        let points: String = curve.iter().map(point).collect();
        format!(
            "<polyline fill=\"none\" stroke=\"{colour}\" stroke-width=\"1.8\" points=\"{points}\"/>\n"
        )
    }

    fn grid(&self, tolerance: f64, measure: &str) -> String {
        const FAINT: &str = r##"stroke="#e6e6e6""##;
        const CENTRED: &str = r#"text-anchor="middle""#;
        let ([low, high], mut svg) = (self.decades, String::new());
        let step = round_step((high - low) as usize) as i32;
        for power in (low..=high).filter(|power| power % step == 0) {
            let y = self.y(10f64.powi(power));
            let label = if power == 0 { "1".into() } else { format!("1e{power}") };
            svg += &line([LEFT, y], [RIGHT, y], FAINT);
            svg += &text([LEFT - 8.0, y + 4.0], r#"text-anchor="end""#, &label);
        }
        for iteration in (0..=self.iterations).step_by(round_step(self.iterations)) {
            let x = self.x(iteration);
            svg += &line([x, TOP], [x, BOTTOM], FAINT);
            svg += &text([x, BOTTOM + 18.0], CENTRED, &iteration.to_string());
        }
        if tolerance > 0.0 {
            let y = self.y(tolerance);
            svg += &line([LEFT, y], [RIGHT, y], r#"stroke="gray" stroke-dasharray="6 4""#);
            svg += &text([LEFT + 6.0, y - 5.0], r#"fill="gray""#, "tolerance");
        }
        let middle = [18.0, (TOP + BOTTOM) / 2.0];
        let upright = format!(r#"{CENTRED} transform="rotate(-90 {} {})""#, middle[0], middle[1]);
        svg + &line([LEFT, BOTTOM], [RIGHT, BOTTOM], r#"stroke="black""#)
            + &text([(LEFT + RIGHT) / 2.0, BOTTOM + 38.0], CENTRED, "iteration")
            + &text(middle, &upright, measure)
    }
}

/// The least of 1, 2, 5, 10, 20 and so on that divides a span into ten steps at most.
fn round_step(span: usize) -> usize {
    let mut steps = (0..).flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)));
    steps.find(|step| 10 * step >= span).expect("the steps have no end")
}

fn line([x1, y1]: [f64; 2], [x2, y2]: [f64; 2], style: &str) -> String {
    format!("<line x1=\"{x1:.1}\" y1=\"{y1:.1}\" x2=\"{x2:.1}\" y2=\"{y2:.1}\" {style}/>\n")
}

/// Too many words lose their middle, since the figures are at the end.
fn text([x, y]: [f64; 2], style: &str, words: &str) -> String {
    let mut letters: Vec<char> = printable(words).chars().collect();
    if letters.len() > LINE_LENGTH {
        letters.splice(LINE_LENGTH / 2..=letters.len() - LINE_LENGTH / 2, ['…']);
    }
    let words =
        String::from_iter(letters).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{words}</text>\n")
}
