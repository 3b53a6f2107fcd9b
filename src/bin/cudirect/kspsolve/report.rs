//! The lines of PETSc's report.

use super::options::Arguments;
use super::problem::Solved;

pub const RULE: &str = "===========================================\n";

pub fn nonzeros(n: usize) -> usize {
    (3 * n - 2).pow(3)
}

pub fn heading(arguments: &Arguments, n: usize) -> String {
    let (test, its) = if arguments.matmult {
        ("MatMult", format!("\t-its {}\n", arguments.its))
    } else {
        ("KSP", String::new())
    };
    format!(
        "{RULE}Test: {test} performance - Poisson\n\tInput matrix: 27-pt finite difference stencil\n\t-n {n}\n{its}\
         \tDoFs = {}\n\tNumber of nonzeros = {}\n\nStep1  - creating Vecs and Mat...\n",
        n.pow(3),
        nonzeros(n)
    )
}

pub fn monitor(history: &[f64]) -> String {
    history
        .iter()
        .enumerate()
        .map(|(step, &norm)| format!("{step:3} KSP Residual norm {}\n", scientific(norm, 12)))
        .collect()
}

pub fn product_results(seconds: f64, gigaflops: f64) -> String {
    format!("\n{}{:<15}{} Gflops/sec\n", time("Average time:", seconds), "FOM:", scientific(gigaflops, 3))
}

pub fn solve_results(solved: &Solved, setup_seconds: f64, split: bool, rate: f64) -> String {
    let total = setup_seconds + solved.seconds;
    let times = if split {
        time("PCSetUp:", setup_seconds) + &time("KSPSolve:", solved.seconds) + &time("Total Solve:", total)
    } else {
        time("KSPSolve:", total)
    };
    let (error, iterations, rate) =
        (scientific(solved.error_norm, 3), solved.iterations, scientific(rate, 3));
    format!(
        "\nError norm:    {error}\nKSP iters:     {iterations:<3}\n{times}FOM:           {rate} DoFs/sec\n"
    )
}

fn time(label: &str, seconds: f64) -> String {
    format!("{label:<15}{seconds:.5} seconds\n")
}

/// As C's `%e`, whose exponent has a sign and at least two digits.
fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}
