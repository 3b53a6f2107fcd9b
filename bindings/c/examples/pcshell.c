/* cudirect's factors as a PETSc preconditioner, for a sequential AIJ matrix on the host.
 *
 *   mpicc pcshell.c $(pkg-config --cflags --libs cudirect PETSc) -o pcshell
 *   ./pcshell -ksp_monitor
 *
 * Copy everything above main, and call PCUseCudirect on your own PC.
 */
#include <cudirect.h>
#include <petscksp.h>

#if defined(PETSC_USE_COMPLEX) && defined(PETSC_USE_REAL_DOUBLE)
#define VALUE_TYPE CUDIRECT_COMPLEX_DOUBLE
#elif defined(PETSC_USE_COMPLEX) && defined(PETSC_USE_REAL_SINGLE)
#define VALUE_TYPE CUDIRECT_COMPLEX_FLOAT
#elif defined(PETSC_USE_REAL_DOUBLE)
#define VALUE_TYPE CUDIRECT_DOUBLE
#elif defined(PETSC_USE_REAL_SINGLE)
#define VALUE_TYPE CUDIRECT_FLOAT
#else
#error "cudirect takes single or double precision"
#endif

#define CHECK(status) \
    PetscCheck((status) == CUDIRECT_SUCCESS, PETSC_COMM_SELF, PETSC_ERR_LIB, "%s", cudirect_last_error())

typedef struct {
    cudirect_context *context;
    cudirect_factors *factors;
} Shell;

/* PETSc calls it again whenever the matrix has changed. */
static PetscErrorCode SetUp(PC pc) {
    Shell *shell;
    Mat matrix;
    PetscInt rows;
    const PetscInt *offsets, *indices;
    const PetscScalar *values;
    PetscBool done;

    PetscFunctionBeginUser;
    PetscCall(PCShellGetContext(pc, &shell));
    PetscCall(PCGetOperators(pc, NULL, &matrix));
    PetscCall(MatGetRowIJ(matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &offsets, &indices, &done));
    PetscCheck(done, PETSC_COMM_SELF, PETSC_ERR_SUP, "the matrix must be a sequential AIJ one");
    PetscCall(MatSeqAIJGetArrayRead(matrix, &values));
    const cudirect_csr a = {.rows = rows, .entries = offsets[rows], .offsets = offsets, .indices = indices,
                            .values = values, .index_type = sizeof(PetscInt) == 8 ? CUDIRECT_INT64 : CUDIRECT_INT32,
                            .value_type = VALUE_TYPE};
    /* A refactor is refused as invalid if there are no factors yet, or if the pattern is another. */
    cudirect_status status = cudirect_refactor(shell->factors, &a, NULL);
    if (status == CUDIRECT_INVALID_INPUT) {
        cudirect_factors_destroy(shell->factors);
        status = cudirect_factor(shell->context, &a, NULL, NULL, &shell->factors);
    }
    PetscCall(MatSeqAIJRestoreArrayRead(matrix, &values));
    PetscCall(MatRestoreRowIJ(matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &offsets, &indices, &done));
    CHECK(status);
    PetscFunctionReturn(0);
}

/* The solve is the checked one, since under KSPPREONLY nobody else would check it. */
static PetscErrorCode Solve(PC pc, cudirect_form form, Vec r, Vec z) {
    Shell *shell;
    PetscInt rows;
    const PetscScalar *given;
    PetscScalar *answer;

    PetscFunctionBeginUser;
    PetscCall(PCShellGetContext(pc, &shell));
    PetscCall(VecGetLocalSize(r, &rows));
    PetscCall(VecGetArrayRead(r, &given));
    PetscCall(VecGetArrayWrite(z, &answer));
    const cudirect_dense b = {.rows = rows, .columns = 1, .values = (void *)given, .value_type = VALUE_TYPE};
    const cudirect_dense x = {.rows = rows, .columns = 1, .values = answer, .value_type = VALUE_TYPE};
    const cudirect_status status = cudirect_solve(shell->factors, form, &x, &b, NULL, NULL);
    PetscCall(VecRestoreArrayWrite(z, &answer));
    PetscCall(VecRestoreArrayRead(r, &given));
    CHECK(status);
    PetscFunctionReturn(0);
}

static PetscErrorCode Apply(PC pc, Vec r, Vec z) { return Solve(pc, CUDIRECT_PLAIN, r, z); }

static PetscErrorCode ApplyTranspose(PC pc, Vec r, Vec z) { return Solve(pc, CUDIRECT_TRANSPOSE, r, z); }

static PetscErrorCode Destroy(PC pc) {
    Shell *shell;

    PetscFunctionBeginUser;
    PetscCall(PCShellGetContext(pc, &shell));
    cudirect_factors_destroy(shell->factors);
    cudirect_context_destroy(shell->context);
    PetscCall(PetscFree(shell));
    PetscFunctionReturn(0);
}

static PetscErrorCode PCUseCudirect(PC pc) {
    Shell *shell;

    PetscFunctionBeginUser;
    PetscCall(PetscNew(&shell));
    PetscCall(PCSetType(pc, PCSHELL));
    PetscCall(PCShellSetName(pc, "cudirect"));
    PetscCall(PCShellSetContext(pc, shell));
    PetscCall(PCShellSetSetUp(pc, SetUp));
    PetscCall(PCShellSetApply(pc, Apply));
    PetscCall(PCShellSetApplyTranspose(pc, ApplyTranspose));
    PetscCall(PCShellSetDestroy(pc, Destroy));
    CHECK(cudirect_context_create(CUDIRECT_DEVICE_AUTO, &shell->context));
    PetscFunctionReturn(0);
}

/* Solves a problem of convection and diffusion, and then the transposed one with a larger diagonal. */
int main(int argc, char **argv) {
    const PetscInt side = 60, rows = side * side;
    Mat a;
    Vec exact, x, b;
    KSP ksp;
    PC pc;

    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(MatCreateSeqAIJ(PETSC_COMM_SELF, rows, rows, 5, NULL, &a));
    for (PetscInt row = 0; row < rows; ++row) {
        /* PETSc skips negative columns. */
        const PetscInt columns[] = {row - side, row % side ? row - 1 : -1, row, (row + 1) % side ? row + 1 : -1,
                                    row + side < rows ? row + side : -1};
        const PetscScalar weights[] = {-1.0, -3.0, 6.0, -1.0, -1.0};
        PetscCall(MatSetValues(a, 1, &row, 5, columns, weights, INSERT_VALUES));
    }
    PetscCall(MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY));
    PetscCall(MatCreateVecs(a, &x, &b));
    PetscCall(VecDuplicate(x, &exact));
    PetscCall(VecSetRandom(exact, NULL));

    PetscCall(KSPCreate(PETSC_COMM_SELF, &ksp));
    PetscCall(KSPSetOperators(ksp, a, a));
    PetscCall(KSPGetPC(ksp, &pc));
    PetscCall(PCUseCudirect(pc));
    PetscCall(KSPSetFromOptions(ksp));
    for (int transposed = 0; transposed < 2; ++transposed) {
        PetscInt steps;
        PetscReal error;
        PetscCall(transposed ? MatMultTranspose(a, exact, b) : MatMult(a, exact, b));
        PetscCall(transposed ? KSPSolveTranspose(ksp, b, x) : KSPSolve(ksp, b, x));
        PetscCall(KSPGetIterationNumber(ksp, &steps));
        PetscCall(VecAXPY(x, -1.0, exact));
        PetscCall(VecNorm(x, NORM_INFINITY, &error));
        PetscCall(PetscPrintf(PETSC_COMM_SELF, "%" PetscInt_FMT " iteration, error %.0e\n", steps, (double)error));
        PetscCheck(steps == 1 && error < PETSC_SQRT_MACHINE_EPSILON, PETSC_COMM_SELF, PETSC_ERR_PLIB, "not solved");
        PetscCall(MatShift(a, 1.0));
    }

    PetscCall(KSPDestroy(&ksp));
    PetscCall(VecDestroy(&exact));
    PetscCall(VecDestroy(&x));
    PetscCall(VecDestroy(&b));
    PetscCall(MatDestroy(&a));
    PetscCall(PetscFinalize());
    return 0;
}
