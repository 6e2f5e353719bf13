/* Calls every function of the table once, on a thread that Python has never seen. */
#include <Python.h>
#include <knncore.h>
#include <pthread.h>

static knncore_api knn;
static PyObject *python_metric, *python_index;

#define EXPECT(condition) \
  if (!(condition)) return (void*)#condition

static void* use_the_table(void* unused) {
  const double rows[] = {0, 0, 3, 4, 6, 8}, edges[] = {0, 5, 9, 0, 5, 9};
  const float query[] = {3, 4};
  const int64_t row_ids[] = {10, 20, 30}, n_bins[] = {2, 2};
  double out[4] = {0};
  int64_t ids[3], offsets[2];
  knncore_metric *metric, *other;
  knncore_index *index, *shared;
  knncore_bins* bins;

  EXPECT(knn.api_version() == KNNCORE_API_VERSION);
  EXPECT(strstr(knn.status_message(KNNCORE_NO_MEMORY), "Memory"));
  EXPECT(knn.metric_new("no such", 2, &metric) == KNNCORE_BAD_METRIC);
  EXPECT(knn.metric_new("Euclidean", 2, &metric) == KNNCORE_OK);
  EXPECT(knn.metric_from_python(python_metric, 2, &other) == KNNCORE_OK);

  EXPECT(!knn.bins_new(2, n_bins, edges, &bins));
  EXPECT(!knn.bins_count(bins, rows, KNNCORE_FLOAT64, 3, NULL, out) && out[0] == 2 && out[3] == 1);
  EXPECT(!knn.bins_locate(bins, rows, KNNCORE_FLOAT64, 3, ids) && ids[2] == 3);
  EXPECT(!knn.pairwise(metric, query, KNNCORE_FLOAT32, 1, rows, KNNCORE_FLOAT64, 3, out));
  EXPECT(out[0] == 5 && out[1] == 0 && out[2] == 5);
  EXPECT(!knn.paired(other, query, KNNCORE_FLOAT32, rows, KNNCORE_FLOAT64, 1, out) && out[0] == 7);
  EXPECT(!knn.top_k(rows, KNNCORE_FLOAT64, 1, 6, 2, 1, out, ids) && out[0] == 8 && ids[1] == 4);

  EXPECT(!knn.index_new(metric, rows, KNNCORE_FLOAT64, 3, row_ids, 1, &index));
  knn.metric_free(metric);
  EXPECT(knn.index_size(index) == 3 && knn.index_width(index) == 2);
  EXPECT(!knn.index_query(index, query, KNNCORE_FLOAT32, 1, 2, out, ids));
  EXPECT(ids[0] == 20 && ids[1] == 10 && out[1] == 5);
  EXPECT(!knn.index_count_radius(index, query, KNNCORE_FLOAT32, 1, 5, ids) && ids[0] == 3);
  EXPECT(!knn.index_query_radius(index, query, KNNCORE_FLOAT32, 1, 5, 3, out, ids, offsets));
  EXPECT(offsets[1] == 3 && ids[2] == 30);
  EXPECT(!knn.index_from_python(python_index, &shared) && knn.index_size(shared) == 1);

  knn.index_free(index);
  knn.index_free(shared);
  knn.metric_free(other);
  knn.bins_free(bins);
  return NULL;
}

/* Returns the first expectation that failed, or None. */
static PyObject* first_failure(PyObject* module, PyObject* arguments) {
  pthread_t thread;
  void* failure = "no thread";
  if (!PyArg_ParseTuple(arguments, "OO", &python_metric, &python_index)) return NULL;
  PyThreadState* state = PyEval_SaveThread();
  if (pthread_create(&thread, NULL, use_the_table, NULL) == 0) pthread_join(thread, &failure);
  PyEval_RestoreThread(state);
  return Py_BuildValue("z", failure);
}

static PyMethodDef methods[] = {{"first_failure", first_failure, METH_VARARGS, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "from_c", NULL, -1, methods};

PyMODINIT_FUNC PyInit_from_c(void) {
  return knncore_import(&knn) < 0 ? NULL : PyModule_Create(&definition);
}
