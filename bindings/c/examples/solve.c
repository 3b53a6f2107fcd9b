/* Factors a chain of springs, solves, takes new values, and solves the same system by multigrid CG.
 *
 *   cc solve.c $(pkg-config --cflags --libs cudirect) -lm -o solve
 */
#include <cudirect.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 5000 };

static void check(cudirect_status status) {
    if (status == CUDIRECT_SUCCESS) return;
    fprintf(stderr, "cudirect: %s\n", cudirect_last_error());
    exit(EXIT_FAILURE);
}

int main(void) {
    static int32_t offsets[ROWS + 1], indices[3 * ROWS];
    static double values[3 * ROWS], load[ROWS], direct[ROWS], iterated[ROWS];
    int32_t entries = 0;
    for (int32_t row = 0; row < ROWS; ++row) {
        for (int32_t column = row - 1; column <= row + 1; ++column) {
            if (column < 0 || column == ROWS) continue;
            indices[entries] = column;
            values[entries++] = column == row ? 2.01 : -1.0;
        }
        offsets[row + 1] = entries;
        load[row] = 1.0;
    }
    const cudirect_csr a = {.rows = ROWS, .entries = entries, .offsets = offsets, .indices = indices, .values = values,
                            .index_type = CUDIRECT_INT32, .value_type = CUDIRECT_DOUBLE};
    const cudirect_dense b = {.rows = ROWS, .columns = 1, .values = load, .value_type = CUDIRECT_DOUBLE};
    cudirect_dense x = b;
    x.values = direct;

    cudirect_context *context;
    check(cudirect_context_create(CUDIRECT_DEVICE_AUTO, &context));
    printf("cudirect %s on %s\n", cudirect_version(), cudirect_context_name(context));

    const cudirect_options options = {.size = sizeof options, .method = "LDLT"};
    cudirect_analysis *analysis;
    cudirect_factors *factors;
    cudirect_report report;
    check(cudirect_analyse(context, &a, &options, NULL, &analysis));
    check(cudirect_analysis_factor(analysis, &a, NULL, &factors));
    check(cudirect_solve(factors, CUDIRECT_PLAIN, &x, &b, NULL, &report));
    printf("the middle moves by %g, with a relative error below %.0e\n", direct[ROWS / 2], report.error_bound);

    for (int32_t entry = 0; entry < entries; ++entry) values[entry] *= 2.0;
    check(cudirect_refactor(factors, &a, NULL));
    check(cudirect_solve(factors, CUDIRECT_PLAIN, &x, &b, NULL, NULL));
    int64_t positive, negative, zero;
    check(cudirect_inertia(factors, &positive, &negative, &zero));
    printf("with stiffer springs by %g; %lld eigenvalues are positive\n", direct[ROWS / 2], (long long)positive);

    cudirect_amg *amg;
    x.values = iterated;
    check(cudirect_amg_create(context, &a, NULL, NULL, &amg));
    check(cudirect_amg_solve(amg, &x, &b, NULL, &report));
    printf("multigrid CG finds %g in %lld steps\n", iterated[ROWS / 2], (long long)report.steps);

    cudirect_amg_destroy(amg);
    cudirect_factors_destroy(factors);
    cudirect_analysis_destroy(analysis);
    cudirect_context_destroy(context);
    const int agree = fabs(direct[ROWS / 2] - 50.0) < 1e-9 && fabs(iterated[ROWS / 2] - 50.0) < 1e-4;
    return agree && positive == ROWS ? EXIT_SUCCESS : EXIT_FAILURE;
}
