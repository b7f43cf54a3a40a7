/* Datatypes: the cases that random ones do not reach. */
#include "tests/mpi/suite.h"

#include <complex.h>
#include <string.h>

static bool has_bounds(MPI_Datatype type, MPI_Aint lb, MPI_Aint extent, int bytes)
{
    MPI_Aint found[2];
    int found_bytes;
    MPI_Type_get_extent(type, &found[0], &found[1]);
    MPI_Type_size(type, &found_bytes);
    return found[0] == lb && found[1] == extent && found_bytes == bytes;
}

static void predefined_types_fit_c(void)
{
    EXPECT(has_bounds(MPI_LONG_DOUBLE, 0, sizeof(long double), sizeof(long double)));
    EXPECT(has_bounds(MPI_C_DOUBLE_COMPLEX, 0, sizeof(double complex), sizeof(double complex)));
    EXPECT(has_bounds(MPI_WCHAR, 0, sizeof(wchar_t), sizeof(wchar_t)));
    EXPECT(has_bounds(MPI_SHORT_INT, 0, 8, 6));
    EXPECT(has_bounds(MPI_DOUBLE_INT, 0, 16, 12));
    EXPECT(has_bounds(MPI_LONG_DOUBLE_INT, 0, 32, 20));
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(MPI_UNSIGNED_LONG, name, &length);
    EXPECT(!strcmp(name, "MPI_UNSIGNED_LONG") && length == 17);
}

static void structs_are_padded(void)
{
    MPI_Datatype type, empty;
    MPI_Type_create_struct(2, (int[]){1, 3}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &type);
    EXPECT(has_bounds(type, 0, 16, 11));
    MPI_Type_contiguous(0, type, &empty);
    EXPECT(has_bounds(empty, 0, 0, 0));
    MPI_Type_commit(&empty);
    MPI_Status status;
    int count;
    MPI_Sendrecv(&count, 5, empty, next, 0, &type, 5, empty, previous, 0, WORLD, &status);
    MPI_Get_count(&status, empty, &count);
    EXPECT(count == 0);
    MPI_Type_free(&empty);
    MPI_Type_free(&type);
}

static void addresses_work_from_the_bottom(void)
{
    int number = rank ? 0 : 7;
    double fraction = rank ? 0 : 0.5;
    void *first = buffer_from(&number, sizeof number);
    MPI_Aint addresses[2];
    MPI_Datatype type;
    MPI_Get_address(first, &addresses[0]);
    MPI_Get_address(&fraction, &addresses[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE},
                           &type);
    MPI_Type_commit(&type);
    MPI_Bcast(MPI_BOTTOM, 1, type, 0, WORLD);
    EXPECT(buffer_ends_as(first, &(int){7}, sizeof(int)) && fraction == 0.5);
    MPI_Type_free(&type);
}

static void a_matrix_is_transposed_on_its_way(void)
{
    enum { SIDE = 300 };
    static int rows[SIDE][SIDE], columns[SIDE][SIDE];
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) {
            rows[i][j] = rank + i * SIDE + j;
            columns[j][i] = previous + i * SIDE + j;
        }
    MPI_Datatype column, narrow;
    MPI_Type_vector(SIDE, 1, SIDE, MPI_INT, &column);
    MPI_Type_create_resized(column, 0, sizeof(int), &narrow);
    MPI_Type_commit(&narrow);
    void *in = buffer_from(rows, sizeof rows), *out = buffer_from(rows, sizeof rows);
    MPI_Request request;
    MPI_Irecv(out, SIDE, narrow, previous, 0, WORLD, &request);
    MPI_Type_free(&narrow);
    MPI_Type_free(&column);
    MPI_Send(in, SIDE * SIDE, MPI_INT, next, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(buffer_ends_as(in, rows, sizeof rows));
    EXPECT(buffer_ends_as(out, columns, sizeof columns));
}

static void constructors_are_decoded(void)
{
    MPI_Datatype inner, outer, types[2];
    MPI_Type_create_hvector(2, 3, 40, MPI_FLOAT, &inner);
    MPI_Type_create_struct(2, (int[]){4, 0}, (MPI_Aint[]){8, -8}, (MPI_Datatype[]){inner, MPI_INT},
                           &outer);
    MPI_Type_free(&inner);
    int lengths[3], combiner, integers[3];
    MPI_Aint addresses[2];
    MPI_Type_get_envelope(outer, &lengths[0], &lengths[1], &lengths[2], &combiner);
    EXPECT(combiner == MPI_COMBINER_STRUCT && !memcmp(lengths, (int[]){3, 2, 2}, sizeof lengths));
    MPI_Type_get_contents(outer, 3, 2, 2, integers, addresses, types);
    EXPECT(!memcmp(integers, (int[]){2, 4, 0}, sizeof integers));
    EXPECT(addresses[0] == 8 && addresses[1] == -8 && types[1] == MPI_INT);
    MPI_Type_free(&outer);
    inner = types[0];
    MPI_Type_get_contents(inner, 2, 1, 1, integers, addresses, types);
    EXPECT(integers[0] == 2 && integers[1] == 3 && addresses[0] == 40 && types[0] == MPI_FLOAT);
    MPI_Type_free(&inner);
}

/* The second of two processes has the last two of four rows, with all three columns. */
static void a_dimension_may_stay_whole(void)
{
    const int ways[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE};
    const int blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG};
    MPI_Datatype type;
    MPI_Type_create_darray(2, 1, 2, (int[]){4, 3}, ways, blocks, (int[]){2, 1}, MPI_ORDER_C,
                           MPI_CHAR, &type);
    MPI_Type_commit(&type);
    char packed[6] = "";
    MPI_Pack("abcdefghijkl", 1, type, packed, sizeof packed, &(int){0}, WORLD);
    EXPECT(has_bounds(type, 0, 12, 6) && !memcmp(packed, "ghijkl", sizeof packed));
    MPI_Type_free(&type);
}

static void sizes_pass_two_gibibytes(void)
{
    MPI_Datatype row, matrix;
    MPI_Type_contiguous(1 << 20, MPI_DOUBLE, &row);
    MPI_Type_vector(1 << 10, 1, 2, row, &matrix);
    MPI_Count bytes, elements;
    int narrow;
    MPI_Type_size_x(matrix, &bytes);
    MPI_Type_size(matrix, &narrow);
    EXPECT(bytes == 1LL << 33 && narrow == MPI_UNDEFINED);
    MPI_Status status;
    MPI_Type_commit(&matrix);
    MPI_Status_set_elements_x(&status, matrix, 3LL << 30);
    MPI_Get_elements_x(&status, matrix, &elements);
    MPI_Get_count(&status, matrix, &narrow);
    EXPECT(elements == 3LL << 30 && narrow == 3);
    MPI_Type_free(&matrix);
    MPI_Type_free(&row);
}

const struct test datatype_tests[] = {
    {"predefined datatypes have C's sizes, and their names", predefined_types_fit_c, false},
    {"a struct is padded, and an empty datatype travels", structs_are_padded, false},
    {"a datatype of addresses works from MPI_BOTTOM", addresses_work_from_the_bottom, true},
    {"a receive transposes a matrix, though its datatype is freed",
     a_matrix_is_transposed_on_its_way, true},
    {"a datatype gives back what made it", constructors_are_decoded, false},
    {"a distributed array may keep a dimension whole", a_dimension_may_stay_whole, false},
    {"sizes and counts pass 2 GiB", sizes_pass_two_gibibytes, false},
    {0},
};
