/* The interface as a C program meets it, with good arguments and with bad ones.
 *
 * Compiled with ON_DEVICE and the CUDA runtime, it needs a GPU, and runs on device pointers as well.
 */
#define _POSIX_C_SOURCE 200809L
#include <complex.h>
#include <cudirect.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef ON_DEVICE
#include <cuda_runtime_api.h>
#endif

static int failures;
static cudirect_context *context;
static cudirect_memory memory;
static void *stream;

static void expect(int holds, int line, const char *what) {
    if (holds) return;
    fprintf(stderr, "line %d, memory %d: %s; the last error is: %s\n", line, memory, what, cudirect_last_error());
    ++failures;
}

#define EXPECT(condition) expect(condition, __LINE__, #condition)
#define OK(call) EXPECT((call) == CUDIRECT_SUCCESS)
#define FAILS(call, status, cause) EXPECT((call) == status && strstr(cudirect_last_error(), cause))
#define INVALID(call, cause) FAILS(call, CUDIRECT_INVALID_INPUT, cause)

/* A copy in the memory under test, which lasts until the program ends. */
static void *place(const void *host, size_t bytes) {
    void *copy = NULL;
#ifdef ON_DEVICE
    if (memory == CUDIRECT_MEMORY_DEVICE) {
        EXPECT(!cudaMalloc(&copy, bytes) && !cudaMemcpyAsync(copy, host, bytes, cudaMemcpyHostToDevice, stream));
        return copy;
    }
#endif
    copy = malloc(bytes);
    return memcpy(copy, host, bytes);
}

#define PLACE(type, ...) place((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static int holds(const cudirect_dense *x, const double *expected, size_t count) {
    double found[16];
#ifdef ON_DEVICE
    EXPECT(!cudaMemcpyAsync(found, x->values, count * sizeof *found, cudaMemcpyDefault, stream));
    EXPECT(!cudaStreamSynchronize(stream));
#else
    memcpy(found, x->values, count * sizeof *found);
#endif
    for (size_t i = 0; i < count; ++i) {
        if (!(fabs(found[i] - expected[i]) < 1e-7)) return 0;
    }
    return 1;
}

#define HOLDS(x, ...) EXPECT(holds(&x, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)))

/* Two rows with two entries each, the first row unsorted. */
static cudirect_csr matrix(double a00, double a01, double a10, double a11) {
    return (cudirect_csr){2, 4, PLACE(int64_t, 0, 2, 4), PLACE(int64_t, 1, 0, 0, 1), PLACE(double, a01, a00, a10, a11),
                          CUDIRECT_INT64, CUDIRECT_DOUBLE, memory};
}

static cudirect_dense vector(double first, double second) {
    return (cudirect_dense){2, 1, 0, PLACE(double, first, second), CUDIRECT_DOUBLE, memory};
}

static void direct_solves(void) {
    cudirect_csr a = matrix(2, 1, 0, 4);
    cudirect_dense x = vector(NAN, NAN), b = vector(4, 8);
    cudirect_factors *factors;
    cudirect_report reports[2];
    OK(cudirect_factor(context, &a, NULL, stream, &factors));
    EXPECT(!strcmp(cudirect_factors_method(factors), "LU"));
    OK(cudirect_apply(factors, CUDIRECT_PLAIN, &x, &b, stream));
    HOLDS(x, 1, 2);
    OK(cudirect_solve(factors, CUDIRECT_TRANSPOSE, &b, &b, stream, reports));
    HOLDS(b, 2, 1.5);
    EXPECT(reports[0].error_bound < 1e-14 && fabs(reports[0].rhs_norm - sqrt(80)) < 1e-14);

    cudirect_dense padded = {2, 2, 3, PLACE(double, 4, 8, -7, 2, 0), CUDIRECT_DOUBLE, memory};
    OK(cudirect_solve(factors, CUDIRECT_PLAIN, &padded, &padded, stream, reports));
    HOLDS(padded, 1, 2, -7, 1, 0);
    EXPECT(reports[1].rhs_norm == 2);

    double log_abs, sign[2];
    int64_t counts[3];
    OK(cudirect_log_determinant(factors, &log_abs, sign, sign + 1));
    EXPECT(fabs(log_abs - log(8)) < 1e-14 && sign[0] == 1 && sign[1] == 0);
    INVALID(cudirect_inertia(factors, counts, counts + 1, counts + 2), "no certain inertia");

    a = matrix(1, 2, 2, 4);
    FAILS(cudirect_refactor(factors, &a, stream), CUDIRECT_NO_SOLUTION, "singular");
    FAILS(cudirect_solve(factors, CUDIRECT_PLAIN, &x, &b, stream, NULL), CUDIRECT_NO_SOLUTION, "no factors");
    HOLDS(x, 1, 2);
    a = matrix(0, 1, 1, 0);
    OK(cudirect_refactor(factors, &a, stream));
    OK(cudirect_solve(factors, CUDIRECT_PLAIN, &x, &b, stream, NULL));
    HOLDS(x, 1.5, 2);
    cudirect_factors_destroy(factors);
}

static void a_hermitian_triangle(void) {
    const cudirect_csr a = {2, 3, PLACE(int32_t, 0, 1, 3), PLACE(int32_t, 0, 0, 1), PLACE(double complex, 1, 2 * I, 1),
                            CUDIRECT_INT32, CUDIRECT_COMPLEX_DOUBLE, memory};
    const cudirect_dense x = {2, 1, 0, PLACE(double complex, 1, 2 * I), CUDIRECT_COMPLEX_DOUBLE, memory};
    cudirect_options options = {.size = sizeof options, .method = "LDLT", .triangle = CUDIRECT_LOWER};
    cudirect_analysis *analysis;
    cudirect_factors *factors;
    int64_t entries, positive, negative, zero;
    size_t bytes;
    INVALID(cudirect_analyse(context, &a, &options, stream, &analysis), "complex triangle");
    options.symmetry = CUDIRECT_HERMITIAN;
    OK(cudirect_analyse(context, &a, &options, stream, &analysis));
    OK(cudirect_analysis_size(analysis, &entries, &bytes));
    OK(cudirect_analysis_factor(analysis, &a, stream, &factors));
    cudirect_analysis_destroy(analysis);
    OK(cudirect_inertia(factors, &positive, &negative, &zero));
    EXPECT(entries == 3 && bytes > 0 && positive == 1 && negative == 1 && zero == 0);
    OK(cudirect_solve(factors, CUDIRECT_ADJOINT, &x, &x, stream, NULL));
    HOLDS(x, 1, 0, 0, 0);
    cudirect_factors_destroy(factors);
}

static void multigrid(void) {
    cudirect_csr a = matrix(2, -1, -1, 2);
    cudirect_dense x = vector(0, 0), b = vector(3, 0), modes = vector(1, 1);
    cudirect_options options = {.size = sizeof options, .near_null_space = &modes};
    cudirect_amg *amg;
    cudirect_report report;
    OK(cudirect_amg_create(context, &a, &options, stream, &amg));
    OK(cudirect_amg_solve(amg, &x, &b, stream, &report));
    HOLDS(x, 2, 1);
    EXPECT(report.steps == 1 && isnan(report.error_bound));
    a = matrix(3, 0, 0, 1);
    OK(cudirect_amg_update(amg, &a, stream));
    OK(cudirect_amg_solve(amg, &x, &b, stream, NULL));
    HOLDS(x, 1, 0);
    OK(cudirect_amg_apply(amg, &b, &b, stream));
    HOLDS(b, 1, 0);
    cudirect_amg_destroy(amg);

    a = matrix(1, -1, -1, 1), b = vector(2, -2);
    FAILS(cudirect_amg_create(context, &a, NULL, stream, &amg), CUDIRECT_NO_SOLUTION, "singular");
    options.constant_null_space = 1;
    OK(cudirect_amg_create(context, &a, &options, stream, &amg));
    OK(cudirect_amg_solve(amg, &x, &b, stream, NULL));
    HOLDS(x, 1, -1);
    cudirect_amg_destroy(amg);
    modes.rows = 1 << 30;
    INVALID(cudirect_amg_create(context, &a, &options, stream, &amg), "where 2 are needed");
}

/* Large enough for the threads to be used, which a child of fork does not inherit. */
static void a_chain_in_float(int forks) {
    enum { ROWS = 100000 };
    static int32_t offsets[ROWS + 1], indices[3 * ROWS];
    static float values[3 * ROWS], ones[ROWS], answer[ROWS];
    for (int32_t row = 0, entry = 0; row < ROWS; offsets[++row] = entry) {
        for (int32_t column = row ? row - 1 : 0; column <= row + 1 && column < ROWS; ++column) {
            indices[entry] = column, values[entry++] = column == row ? 3 : -1;
        }
        ones[row] = 1, answer[row] = 0;
    }
    const cudirect_csr a = {ROWS, offsets[ROWS], offsets, indices, values, CUDIRECT_INT32, CUDIRECT_FLOAT, 0};
    const cudirect_dense x = {ROWS, 1, 0, answer, CUDIRECT_FLOAT, 0}, b = {ROWS, 1, 0, ones, CUDIRECT_FLOAT, 0};
    cudirect_amg *amg;
    OK(cudirect_amg_create(context, &a, NULL, stream, &amg));
    int status = 0;
    if (forks && fork()) {
        EXPECT(wait(&status) > 0 && status == 0);
    } else {
        alarm(forks ? 60 : 0);
        OK(cudirect_amg_solve(amg, &x, &b, stream, NULL));
        EXPECT(fabs(answer[ROWS / 2] - 1) < 1e-3);
        if (forks) _exit(failures > 0);
    }
    cudirect_amg_destroy(amg);
}

/* Each function that takes a matrix must refuse it once the field has this value. */
#define BAD_MATRIX(field, value, cause)                                                 \
    do {                                                                                \
        cudirect_csr bad = a;                                                           \
        cudirect_factors *made = factors;                                               \
        cudirect_analysis *other;                                                       \
        cudirect_amg *cycle;                                                            \
        bad.field = value;                                                              \
        INVALID(cudirect_factor(context, &bad, NULL, stream, &made), cause);            \
        EXPECT(made == NULL);                                                           \
        INVALID(cudirect_analyse(context, &bad, &options, stream, &other), "");         \
        INVALID(cudirect_analysis_factor(analysis, &bad, stream, &made), "");           \
        INVALID(cudirect_refactor(factors, &bad, stream), "");                          \
        INVALID(cudirect_amg_create(context, &bad, NULL, stream, &cycle), "");          \
        INVALID(cudirect_amg_update(amg, &bad, stream), "");                            \
    } while (0)

#define BAD_COLUMNS(field, value, cause)                                                \
    do {                                                                                \
        cudirect_dense bad = b;                                                         \
        bad.field = value;                                                              \
        INVALID(cudirect_solve(factors, CUDIRECT_PLAIN, &x, &bad, stream, NULL), cause); \
        INVALID(cudirect_apply(factors, CUDIRECT_PLAIN, &bad, &b, stream), cause);      \
        INVALID(cudirect_amg_solve(amg, &bad, &b, stream, NULL), cause);                \
        INVALID(cudirect_amg_apply(amg, &x, &bad, stream), cause);                      \
    } while (0)

#define BAD_OPTION(field, value, cause)                                                 \
    do {                                                                                \
        cudirect_options bad = options;                                                 \
        cudirect_factors *made;                                                         \
        bad.field = value;                                                              \
        INVALID(cudirect_factor(context, &a, &bad, stream, &made), cause);              \
    } while (0)

static void bad_arguments(void) {
    const cudirect_csr a = matrix(2, -1, -1, 2);
    const cudirect_dense x = vector(7, 7), b = vector(3, 0);
    cudirect_options options = {.size = sizeof options, .method = "Cholesky"};
    cudirect_analysis *analysis;
    cudirect_factors *factors, *none;
    cudirect_amg *amg;
    OK(cudirect_analyse(context, &a, &options, stream, &analysis));
    OK(cudirect_analysis_factor(analysis, &a, stream, &factors));
    OK(cudirect_amg_create(context, &a, NULL, stream, &amg));

    BAD_MATRIX(offsets, NULL, "a->offsets is a null pointer");
    BAD_MATRIX(indices, NULL, "a->indices is a null pointer");
    BAD_MATRIX(values, NULL, "a->values is a null pointer");
    BAD_MATRIX(values, (const char *)a.values + 1, "multiple of 8");
    BAD_MATRIX(rows, -1, "must not be negative");
    BAD_MATRIX(rows, 1, "offsets run from 0 to 2");
    BAD_MATRIX(rows, INT64_MAX, "cannot have");
    BAD_MATRIX(rows, (int64_t)1 << 40, "too large");
    BAD_MATRIX(entries, 3, "offsets run from 0 to 4");
    BAD_MATRIX(entries, 1 << 30, "offsets run from 0 to 4");
    BAD_MATRIX(offsets, PLACE(int64_t, 1, 2, 4), "offsets run from 1");
    BAD_MATRIX(offsets, PLACE(int64_t, 0, 1000000, 4), "ends before it starts");
    BAD_MATRIX(indices, PLACE(int64_t, 1, 0, 0, 2), "column 2, outside");
    BAD_MATRIX(indices, PLACE(int64_t, -1, 0, 0, 1), "column -1, outside");
    BAD_MATRIX(values, PLACE(double, 1, 1, NAN, 1), "NaN or an infinity at row 1");
    BAD_MATRIX(index_type, CUDIRECT_DOUBLE, "not int32 or int64");
    BAD_MATRIX(value_type, CUDIRECT_INT32, "not floating-point");
    BAD_MATRIX(value_type, 0, "no cudirect_type");
    BAD_MATRIX(memory, 2, "no cudirect_memory");
    BAD_MATRIX(memory, !memory, "is declared on the");

    BAD_COLUMNS(values, NULL, "null pointer");
    BAD_COLUMNS(rows, 1 << 30, "where 2 are needed");
    BAD_COLUMNS(rows, -2, "must not be negative");
    BAD_COLUMNS(columns, 1 << 30, "a row of x");
    BAD_COLUMNS(columns, INT64_MAX, "cannot have");
    BAD_COLUMNS(value_type, CUDIRECT_FLOAT, "holds float32 where float64");
    BAD_COLUMNS(memory, !memory, "is declared on the");
    const cudirect_dense overlapping = {2, 2, 1, b.values, CUDIRECT_DOUBLE, memory}, not_finite = vector(1, NAN);
    INVALID(cudirect_solve(factors, CUDIRECT_PLAIN, &x, &overlapping, stream, NULL), "leading dimension");
    INVALID(cudirect_solve(factors, CUDIRECT_PLAIN, &x, &not_finite, stream, NULL), "NaN");
    INVALID(cudirect_solve(factors, 3, &x, &b, stream, NULL), "no cudirect_form");
    HOLDS(x, 7, 7);

    BAD_OPTION(size, 0, "options->size");
    BAD_OPTION(method, "SVD \xff", "unknown method");
    BAD_OPTION(triangle, 3, "options->triangle");
    BAD_OPTION(triangle, CUDIRECT_UPPER, "upper triangle");
    BAD_OPTION(max_steps, -1, "must not be negative");
    BAD_OPTION(relative_tolerance, NAN, "must be finite");
    options.memory_budget = 1;
    FAILS(cudirect_factor(context, &a, &options, stream, &none), CUDIRECT_OUT_OF_MEMORY, "bytes");

    int64_t count;
    double number;
    cudirect_context *closed;
    INVALID(cudirect_context_create(-3, &closed), "no device");
    FAILS(cudirect_context_create(999, &closed), CUDIRECT_DEVICE_ERROR, "no GPU");
    INVALID(cudirect_context_create(CUDIRECT_DEVICE_CPU, NULL), "context is a null");
    INVALID(cudirect_factor(NULL, &a, NULL, stream, &none), "context is a null");
    INVALID(cudirect_factor(context, NULL, NULL, stream, &none), "a is a null");
    INVALID(cudirect_factor(context, &a, NULL, stream, NULL), "factors is a null");
    INVALID(cudirect_analyse(context, &a, NULL, stream, NULL), "analysis is a null");
    INVALID(cudirect_analysis_factor(NULL, &a, stream, &none), "analysis is a null");
    INVALID(cudirect_analysis_size(analysis, &count, NULL), "bytes is a null");
    INVALID(cudirect_refactor(NULL, &a, stream), "factors is a null");
    INVALID(cudirect_solve(NULL, CUDIRECT_PLAIN, &x, &b, stream, NULL), "factors is a null");
    INVALID(cudirect_solve(factors, CUDIRECT_PLAIN, NULL, &b, stream, NULL), "x is a null");
    INVALID(cudirect_apply(factors, CUDIRECT_PLAIN, &x, NULL, stream), "b is a null");
    INVALID(cudirect_inertia(factors, &count, NULL, NULL), "negative is a null");
    INVALID(cudirect_log_determinant(factors, &number, NULL, NULL), "sign_real is a null");
    INVALID(cudirect_amg_create(context, &a, NULL, stream, NULL), "amg is a null");
    INVALID(cudirect_amg_update(NULL, &a, stream), "amg is a null");
    INVALID(cudirect_amg_solve(NULL, &x, &b, stream, NULL), "amg is a null");
    INVALID(cudirect_amg_apply(NULL, &x, &b, stream), "amg is a null");
    EXPECT(!*cudirect_factors_method(NULL) && !*cudirect_context_name(NULL));
    cudirect_context_destroy(NULL);
    cudirect_analysis_destroy(NULL);
    cudirect_factors_destroy(NULL);
    cudirect_amg_destroy(NULL);

    OK(cudirect_solve(factors, CUDIRECT_PLAIN, &x, &b, stream, NULL));
    HOLDS(x, 2, 1);
    OK(cudirect_amg_apply(amg, &b, &b, stream));
    HOLDS(b, 2, 1);
    cudirect_amg_destroy(amg);
    cudirect_factors_destroy(factors);
    cudirect_analysis_destroy(analysis);
}

static void a_batch(void) {
    cudirect_csr a = matrix(0, 0, 0, 0);
    a.values = NULL;
    /* In the order a01, a00, a10, a11: indefinite, singular and definite. */
    const cudirect_dense values = {4, 3, 0, PLACE(double, 1, 0, 1, 0, 1, 1, 1, 1, 1, 2, 1, 2), CUDIRECT_DOUBLE, memory};
    const cudirect_dense b = {2, 3, 0, PLACE(double, 1, 2, 1, 1, 3, 3), CUDIRECT_DOUBLE, memory};
    const cudirect_dense x = {2, 3, 3, PLACE(double, 7, 7, 7, 7, 7, 7, 7, 7), CUDIRECT_DOUBLE, memory};
    cudirect_batch *batch;
    cudirect_status statuses[3];
    cudirect_report reports[3];
    int64_t positive, negative;
    OK(cudirect_batch_factor(context, &a, &values, NULL, stream, &batch));
    OK(cudirect_batch_status(batch, 0));
    FAILS(cudirect_batch_status(batch, 1), CUDIRECT_NO_SOLUTION, "singular");
    INVALID(cudirect_batch_status(batch, 3), "no member 3 among 3");
    OK(cudirect_batch_inertia(batch, 0, &positive, &negative));
    EXPECT(positive == 1 && negative == 1);
    INVALID(cudirect_batch_inertia(batch, 1, &positive, &negative), "no certain inertia");
    FAILS(cudirect_batch_solve(batch, CUDIRECT_PLAIN, &x, &b, stream, statuses, reports), CUDIRECT_NO_SOLUTION,
          "member 1");
    HOLDS(x, 2, 1, 7, 7, 7, 7, 1, 1);
    EXPECT(!statuses[0] && statuses[1] == CUDIRECT_NO_SOLUTION && !statuses[2] && reports[2].error_bound < 1e-12);

    const cudirect_dense upper = {4, 3, 0, PLACE(double, 1, 1, 0, 1, 0, 1, 0, 1, 0, 3, 0, 3), CUDIRECT_DOUBLE, memory};
    INVALID(cudirect_batch_refactor(batch, &b, stream), "values has 2 rows where 4");
    OK(cudirect_batch_refactor(batch, &upper, stream));
    OK(cudirect_batch_apply(batch, CUDIRECT_TRANSPOSE, &b, &b, stream));
    HOLDS(b, 1, 1, 1, 1, 1, 1);
    cudirect_batch_destroy(batch);
}

static void a_complement(void) {
    const cudirect_csr a = matrix(4, 2, 1, 3), doubled = matrix(8, 4, 2, 6);
    const cudirect_dense b = vector(6, 4), x = vector(0, 0), one = {1, 1, 0, PLACE(double, 1), CUDIRECT_DOUBLE, memory};
    cudirect_schur *schur;
    INVALID(cudirect_schur_create(context, &a, 2, (int64_t[]){1, 1}, NULL, stream, &schur), "listed twice");
    INVALID(cudirect_schur_create(context, &a, 1, (int64_t[]){-1}, NULL, stream, &schur), "negative");
    INVALID(cudirect_schur_create(context, &a, 1, NULL, NULL, stream, &schur), "null pointer");
    OK(cudirect_schur_create(context, &a, 1, (int64_t[]){1}, NULL, stream, &schur));
    OK(cudirect_schur_expand(schur, &x, &one, &b, stream));
    HOLDS(x, 1, 1);
    OK(cudirect_schur_condense(schur, &one, &b, stream));
    HOLDS(one, 2.5);
    OK(cudirect_schur_refactor(schur, &doubled, stream));
    INVALID(cudirect_schur_matrix(schur, &x, stream), "matrix has 2 rows where 1");
    OK(cudirect_schur_matrix(schur, &one, stream));
    HOLDS(one, 5);
    cudirect_schur_destroy(schur);
}

int main(void) {
#ifdef ON_DEVICE
    const cudirect_memory last = CUDIRECT_MEMORY_DEVICE;
    OK(cudirect_context_create(0, &context));
    EXPECT(!cudaStreamCreateWithFlags((cudaStream_t *)&stream, cudaStreamNonBlocking));
#else
    const cudirect_memory last = CUDIRECT_MEMORY_HOST;
    OK(cudirect_context_create(CUDIRECT_DEVICE_CPU, &context));
#endif
    for (memory = CUDIRECT_MEMORY_HOST; memory <= last; ++memory) {
        direct_solves();
        a_hermitian_triangle();
        a_batch();
        a_complement();
        multigrid();
        bad_arguments();
    }
    a_chain_in_float(last == CUDIRECT_MEMORY_HOST);
    printf("%d failures on %s\n", failures, cudirect_context_name(context));
    cudirect_context_destroy(context);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
