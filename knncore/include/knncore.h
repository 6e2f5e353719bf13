/* knncore's compiled API, for C and C++. docs/compiled-api.md is its manual.
 *
 * It only ever grows: no released name, number or signature changes, and new functions go at the
 * end of the table. There is nothing to link. Include Python.h first in the one file that calls
 * knncore_import, and hand the table to code that knows nothing of Python.
 *
 * Any thread may call any function of the table, with or without the GIL. Those that make or free a
 * handle take the GIL themselves; the others never do. Any number of threads may use one handle at
 * once. Matrices are C-contiguous. Functions that return an int return a status. */
#ifndef KNNCORE_H
#define KNNCORE_H

#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { KNNCORE_API_VERSION = 1 };

enum {
  KNNCORE_OK = 0,
  KNNCORE_BAD_ARGUMENT = 1,
  KNNCORE_BAD_VALUE = 2,
  KNNCORE_BAD_METRIC = 3,
  KNNCORE_NO_MEMORY = 4,
  KNNCORE_NO_ROOM = 5,
  KNNCORE_FAILED = 6
};

enum {
  KNNCORE_FLOAT64 = 0,
  KNNCORE_FLOAT32 = 1,
  KNNCORE_UINT8 = 2,
  KNNCORE_FLOAT16 = 3,
  KNNCORE_BFLOAT16 = 4,
  KNNCORE_INT8 = 5
};

typedef struct knncore_metric knncore_metric;
typedef struct knncore_index knncore_index;
typedef struct knncore_bins knncore_bins;

typedef struct knncore_api {
  int (*api_version)(void);
  const char* (*status_message)(int status);

  /* A measure for rows of `width` values: by its name, or from a knncore.Metric. */
  int (*metric_new)(const char* name, int64_t width, knncore_metric** metric);
  int (*metric_from_python)(void* python_metric, int64_t width, knncore_metric** metric);
  void (*metric_free)(knncore_metric* metric);

  /* `distances` gets n_a * n_b values, or `count`. */
  int (*pairwise)(const knncore_metric* metric, const void* a, int a_type, int64_t n_a,
                  const void* b, int b_type, int64_t n_b, double* distances);
  int (*paired)(const knncore_metric* metric, const void* a, int a_type, const void* b, int b_type,
                int64_t count, double* distances);

  /* `selected` and `positions` get n_rows * k values. */
  int (*top_k)(const void* values, int value_type, int64_t n_rows, int64_t width, int64_t k,
               int largest, double* selected, int64_t* positions);

  /* `edges` has n_bins[j] + 1 values for each axis j in turn. Cells are numbered in C order. */
  int (*bins_new)(int64_t n_axes, const int64_t* n_bins, const double* edges, knncore_bins** bins);
  void (*bins_free)(knncore_bins* bins);
  /* A point outside the edges has the cell -1. */
  int (*bins_locate)(const knncore_bins* bins, const void* points, int point_type, int64_t count,
                     int64_t* cells);
  /* Adds to `counts`. `weights` may be NULL. */
  int (*bins_count)(const knncore_bins* bins, const void* points, int point_type, int64_t count,
                    const double* weights, double* counts);

  /* Copies the rows. `ids` may be NULL, and `threads` 0 for the default. */
  int (*index_new)(const knncore_metric* metric, const void* rows, int row_type, int64_t count,
                   const int64_t* ids, int threads, knncore_index** index);
  /* A knncore.Index as it is now. Later updates do not reach the handle. */
  int (*index_from_python)(void* python_index, knncore_index** index);
  void (*index_free)(knncore_index* index);
  int64_t (*index_size)(const knncore_index* index);
  int64_t (*index_width)(const knncore_index* index);

  /* `distances` and `ids` get count * k values. */
  int (*index_query)(const knncore_index* index, const void* queries, int query_type, int64_t count,
                     int64_t k, double* distances, int64_t* ids);
  int (*index_count_radius)(const knncore_index* index, const void* queries, int query_type,
                            int64_t count, double radius, int64_t* counts);
  /* `offsets` gets count + 1 values. If the last is above `room`, the status is KNNCORE_NO_ROOM,
   * and only they are set. */
  int (*index_query_radius)(const knncore_index* index, const void* queries, int query_type,
                            int64_t count, double radius, int64_t room, double* distances,
                            int64_t* ids, int64_t* offsets);
} knncore_api;

#ifdef Py_PYTHON_H
static inline int knncore_import_one_(PyObject* capsules, const char* name, void* slot) {
  PyObject* capsule = PyDict_GetItemString(capsules, name);
  void* function = capsule ? PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)) : NULL;
  if (!function) PyErr_Format(PyExc_ImportError, "This knncore lacks %s. Upgrade it.", name);
  memcpy(slot, &function, sizeof function);
  return function != NULL;
}

/* Fills the table. It needs the GIL, and returns 0, or -1 with a Python exception set. */
static inline int knncore_import(knncore_api* api) {
  PyObject* module = PyImport_ImportModule("knncore.cython_api");
  PyObject* capsules = module ? PyObject_GetAttrString(module, "__pyx_capi__") : NULL;
  int found = capsules != NULL;
#define KNNCORE_IMPORT_(name) found = found && knncore_import_one_(capsules, #name, &api->name)
  KNNCORE_IMPORT_(api_version);
  KNNCORE_IMPORT_(status_message);
  KNNCORE_IMPORT_(metric_new);
  KNNCORE_IMPORT_(metric_from_python);
  KNNCORE_IMPORT_(metric_free);
  KNNCORE_IMPORT_(pairwise);
  KNNCORE_IMPORT_(paired);
  KNNCORE_IMPORT_(top_k);
  KNNCORE_IMPORT_(bins_new);
  KNNCORE_IMPORT_(bins_free);
  KNNCORE_IMPORT_(bins_locate);
  KNNCORE_IMPORT_(bins_count);
  KNNCORE_IMPORT_(index_new);
  KNNCORE_IMPORT_(index_from_python);
  KNNCORE_IMPORT_(index_free);
  KNNCORE_IMPORT_(index_size);
  KNNCORE_IMPORT_(index_width);
  KNNCORE_IMPORT_(index_query);
  KNNCORE_IMPORT_(index_count_radius);
  KNNCORE_IMPORT_(index_query_radius);
#undef KNNCORE_IMPORT_
  Py_XDECREF(capsules);
  Py_XDECREF(module);
  return found ? 0 : -1;
}
#endif

#ifdef __cplusplus
}
#endif
#endif
