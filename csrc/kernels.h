// What the Cython layer sees of the micro-kernels: plain structs, and one table of functions for
// each instruction set.
#pragma once

#include <stdint.h>

#include "dtypes.h"

namespace knncore {

// `count` rows of a C-contiguous matrix. Row i lies at position first + i of the matrix, or at
// picks[first + i] if there are picks.
//
// Rows of unequal lengths have `offsets`: the row at position p is values[offsets[p]] up to
// values[offsets[p + 1]], and `width` is just their mean length.
struct Rows {
  const void* values;
  const void* end;  // Of the whole matrix: a vector load may pass a row's end, but not this.
  Dtype dtype;
  int64_t width;
  int64_t first;
  int64_t count;
  const int64_t* picks;
  const int64_t* offsets;
};

// ---- Distances ----

struct Params {
  double constants[3];    // Each measure names its own.
  const double* weights;  // For each column, followed by 7 zeros; null if all are 1.
  const double* spans;    // A period or a range for each column, followed by 7 infinities.
  void* host;             // What a measure that is not written here needs of its own.
  double sign;            // Multiplies every result, so that collectors can always minimise.
};

// Rows widened to float64 and transposed in panels, with each row's sum of squares if the measure
// uses it. Both arrays have room for a whole last panel.
struct Packed {
  double* values;
  double* squares;
  int64_t count;
  int64_t width;
};

struct MeasureKernels {
  const char* name;
  // If not null, changes a float64 row in place. The others then take rows that it has changed.
  void (*prepare)(const Params*, double* row, int64_t width);
  // `pack` and `tile` are null for a measure that is no sum over columns.
  void (*pack)(const Rows* rows, int panel, Packed* out);
  // Writes all pairs. Returns true if it left NaN for some, which `line` must then supply.
  bool (*tile)(const Params*, const Packed* queries, const Packed* rows, double* out,
               int64_t stride);
  // One query against rows that are read where they lie.
  void (*line)(const Params*, const double* query, const Rows* rows, double* out);
};

struct MeasureTable {
  const MeasureKernels* kernels;
  int count;
};

// ---- Items that are no dense rows of numbers ----

// Where keys go: all of them into a matrix, or those within a query's limit to `offer`.
struct Outlet {
  double* matrix;
  int64_t stride;  // In doubles, from one query's part of `matrix`, or its limit, to the next's.
  const double* limits;  // Null with a matrix. They may fall with each offer.
  void (*offer)(void* context, int64_t query, int64_t row, double key);
  void* context;
  bool (*stopped)(void* worker);
  void* worker;
};

// Takes all queries through the rows, and need not finish a pair that is beyond its limit. Returns
// how many rows it dealt with, the rest being left to the dense kernels; or -1 if memory ran out.
using Compare = int64_t (*)(const Params*, const Rows* queries, const Rows* rows, const Outlet*);

// A letter index has bitmaps for the strings of each length, with a bit for each string. For each
// class of letters, the first kinds say whether a string has one, two or three letters of it, and
// the others whether it has one at each place in turn. An empty bitmap comes last.
constexpr int kLetterClasses = 32;  // A letter's is its code, modulo this.
constexpr int kLetterRepeats = 3;
constexpr int kLongestIndexed = 64;

struct SameLength {
  uint64_t* bitmaps;
  int64_t n_words;  // Of a bitmap: a multiple of 8.
  int64_t first;    // The slot of its first string: a multiple of 64.
  int64_t count;
};

struct LetterSearch {
  const SameLength* by_length;
  const uint32_t* query;
  int64_t length;
  double limit;
  double round;    // Later rounds reach farther, and infinity as far as the limit.
  double reach;    // Out.
  uint64_t* seen;  // A bit for each slot that is listed.
  int64_t* slots;
  int64_t count;
  int64_t room;
};

// Adds to the list, until it has every string within the reach. False if a scan would be quicker.
using ListCandidates = bool (*)(const Params*, LetterSearch*);

struct ItemKernel {
  const char* layout;
  const char* name;
  Compare compare;
  ListCandidates list_candidates;  // Null unless a letter index serves the measure.
};

struct ItemTable {
  const ItemKernel* kernels;
  int count;
};

// ---- The screen ----
// Points are float64, padded with zeros to a multiple of 8 coordinates.

struct CodeShape {
  int64_t padded;       // Coordinates of a point.
  int64_t stored;       // Codes of a row in a panel.
  int64_t chunk;        // Coordinates whose products are added in one narrow accumulator.
  int64_t probe_bytes;  // Size of a query's codes as the sweep wants them.
};

struct Extent {
  double length;  // Of point - centre, in the geometry's norm.
  double step;    // The finest grid on which the sweep can hold it.
};

struct Rounding {
  double residual;  // Norm of clip(point - centre) - step * codes.
  double outside;   // Norm of what clipping to the grid removed (Manhattan only).
  double squares;   // Sum of the squared codes (Euclidean only).
};

// A row survives if its score is at least floor + rise * rank / 65536. The score is the dot product
// of the codes, or minus the sum of their absolute differences.
struct Probe {
  const void* codes;
  double floor;
  double rise;
};

struct Hit {
  int32_t row;
  int32_t score;  // Never below the true score.
};

struct Sweep {
  const CodeShape* shape;
  const uint8_t* codes;   // Of the first row, which starts a panel.
  const uint16_t* ranks;  // Likewise.
  int64_t count;
  const Probe* probes;
  int n_probes;
  Hit* hits;  // Out: those of probe i start at i * count.
  int64_t* n_hits;
};

struct CodeKernels {
  const char* instruction;
  int panel_rows;
  int max_probes;
  void (*shape)(int64_t coordinates, CodeShape* out);
  void (*extent)(const CodeShape*, const double* point, const double* centre, Extent* out);
  void (*round)(const CodeShape*, const double* point, const double* centre, double step,
                int8_t* codes, Rounding* out);
  double (*box_gap)(const double* point, const double* low, const double* high, int64_t padded);
  void (*store_row)(const CodeShape*, const int8_t* codes, int64_t row, uint8_t* panels);
  void (*store_probe)(const CodeShape*, const int8_t* codes, void* probe);
  void (*sweep)(const Sweep*);
};

// Full-width codes for the rows that survive a sweep, padded with zeros to a multiple of kFineUnit.
constexpr int kFineUnit = 64;

struct FineKernels {
  // Rounds to at most 127 steps either side of zero, and returns the step.
  double (*round)(const double* point, int64_t padded, int8_t* codes, Rounding* out);
  // Sets the score of each hit to the dot product of the query's codes with those of its row.
  void (*dots)(const int8_t* query, const int8_t* rows, int64_t stride, Hit* hits, int64_t count);
};

// ---- The 16-bit screen ----

constexpr int kInt16Chunk = 512;   // Coordinates whose products are added in 32 bits.
constexpr int kInt16Norm = 32750;  // Of a chunk in steps, before rounding adds up to 12.
constexpr int kInt16Queries = 32;  // A panel holds a pair of codes of each in turn.

struct Int16Point {
  double squares;  // Of point - centre.
  double step;
};

// A pair's bound is shrink * (both squares) - 2 * (both steps) * (dot product of codes + slack).
struct Int16Sweep {
  const int16_t* codes;  // Of whole tiles of rows, `stride` apart, with zeros between them.
  const Int16Point* points;
  int64_t count;  // At most 64.
  int64_t stride;
  int16_t* probes;
  int64_t n_probes;  // A multiple of twice the lanes. The next three have an item for each.
  double* squares;
  double* steps;
  double* limits;
  double shrink;
  double slack;
  double* bounds;  // Out: for each row, for each probe.
  uint64_t* kept;  // Out: for each probe, a bit for each row whose bound is within its limit.
};

// ---- The k-d tree ----

enum Norm { MANHATTAN, EUCLIDEAN, CHEBYSHEV };
constexpr int kLeafRows = 32;
constexpr int kMostTracked = 32;

// A point, and the periods of its axes if the space has any. Both are padded like a box.
struct Target {
  const double* point;
  const double* periods;
  int64_t coordinates;
};

// Gaps are powered: Euclidean ones are left squared.
struct TreeKernels {
  // A leaf holds kLeafRows values of each coordinate in turn. Sets a bit for each gap up to
  // `limit`.
  uint32_t (*leaf_gaps)(const Target*, const void* leaf, double limit, double* gaps);
  // A box holds its least coordinates, then its greatest, each padded with zeros to whole vectors.
  double (*box_gap)(const Target*, const void* box);
  double (*farthest_gap)(const Target*, const void* box);  // No point of the box has a wider one.
};

// A cell list: points in three dimensions, in slots by cell. The first axis counts up fastest, and
// has kGridSteps cells to the reach. The arrays by slot have room for 64 more values.
constexpr int kGridSteps = 2;
constexpr int kGridOverrun = 4;  // A list of positions needs room for so many more.

struct Grid {
  const float* coordinates;  // Those of one axis in turn, `stride` apart.
  int64_t stride;
  const int32_t* ranks;
  const int32_t* positions;
  const uint32_t* cells;
  const int32_t* starts;  // The first slot of each cell, and then the end of the last.
  int64_t counts[3];      // Of cells on each axis.
  bool is_periodic[3];
  float turns[9];  // For each axis, the step in space that goes round it once.
  float squared_reach;
};

// ---- Selection ----

constexpr int kMostRanked = 128;

struct KeyAndId {
  double key;
  int64_t id;
};

// ---- Histograms ----

struct EvenBins {
  double low, high, count;
  double scale;         // (x - low) * scale is within 1/2 of an edge's number at that edge.
  double step;          // Edge j is j * step + low,
  const double* edges;  // unless they are listed here.
  double stride;        // What a bin adds to a cell's number, for each bin before it.
  int64_t below, above, missing;  // What is added for values outside, and for NaN.
};

// `count` points along `n_groups` groups of 8 axes. A group holds one column after another.
struct Projection {
  const double* points;
  int64_t count;
  int64_t width;
  const double* axes;
  int64_t n_groups;
  double* out;  // Rows `stride` apart, with zeros between them.
  int64_t stride;
};

// ---- The table ----

struct KernelTable {
  const char* isa;
  const MeasureTable* measures;
  const ItemTable* items;
  int query_panel;
  int row_panel;

  // Copies rows as float64, `stride` apart, with zeros between them.
  void (*widen)(const Rows* rows, double* out, int64_t stride);
  // The first of `count` values that is NaN or larger in magnitude than `limit`, or -1.
  int64_t (*first_beyond)(const void* values, Dtype, int64_t count, double limit);
  // Lists the places where sign * value is NaN or at most `limit`, and returns their number.
  int64_t (*within)(const void* values, Dtype, int64_t count, double sign, double limit,
                    int32_t* out);

  // point = clamp(point * factor, -limit, limit) - origin.
  void (*rescale)(double* point, int64_t padded, double factor, double limit, const double* origin);
  double (*sum_squares)(const double* point, int64_t padded);
  void (*grow_box)(const double* point, double* low, double* high, int64_t padded);
  void (*project)(const Projection*);
  const CodeKernels* euclidean_codes;
  const CodeKernels* manhattan_codes;
  FineKernels fine;
  void (*encode_int16)(const Rows* points, const double* centre, int16_t* codes, int64_t stride,
                       Int16Point* out);
  void (*sweep_int16)(const Int16Sweep*);

  int lanes;
  TreeKernels (*tree_kernels)(Norm, bool periodic, Dtype);
  // `smallest` holds kMostTracked values, ascending as far as the k-th. Merges `gaps` into it.
  void (*track)(double* smallest, int64_t k, const double* gaps, int64_t count);
  // Lists the rows that are within reach of this slot and have later ranks. Returns their number.
  int64_t (*later_neighbours)(const Grid*, int64_t slot, int64_t* positions);
  // Sorts from 2 to kMostRanked entries.
  void (*sort_few)(KeyAndId* entries, int64_t count);

  // The values are float64, `stride` bytes apart.
  void (*add_even_offsets)(const EvenBins*, const char* values, int64_t stride, int64_t count,
                           int64_t* cells);
};

// The tables that this CPU can run, slowest first; null past the last.
const KernelTable* supported_table(int index);
const char* compiler_name();

}  // namespace knncore
