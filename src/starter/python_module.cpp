// The starter as an extension of the image's own Python, whose children run a script with no exec.
// backends/fncall/warm_python.py loads it.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "starter/serve.h"

// Declared here, since no one version's headers would fit every image. These have been the same
// since Python 3.7, and need no object's layout.
// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {
struct PyObject;
struct PyMethodDef {
  const char* name;
  PyObject* (*function)(PyObject* self, PyObject* arguments);
  int flags;
  const char* doc;
};
extern PyObject* PyExc_KeyboardInterrupt;
extern PyObject* PyExc_SystemExit;
extern PyObject* PyExc_StopIteration;
PyObject* PyCFunction_NewEx(PyMethodDef* method, PyObject* self, PyObject* module);
int PyErr_ExceptionMatches(PyObject* type);
void PyErr_Fetch(PyObject** type, PyObject** value, PyObject** traceback);
void PyErr_NormalizeException(PyObject** type, PyObject** value, PyObject** traceback);
void PyErr_Clear();
void PyErr_Print();
void PyErr_Restore(PyObject* type, PyObject* value, PyObject* traceback);
void PyErr_SetNone(PyObject* type);
void PyEval_SetProfile(void* function, PyObject* argument);
void PyEval_SetTrace(void* function, PyObject* argument);
PyObject* PyImport_AddModule(const char* name);
long PyLong_AsLong(PyObject* number);
PyObject* PyModule_GetDict(PyObject* module);
PyObject* PyObject_CallMethod(PyObject* object, const char* name, const char* format, ...);
int PyObject_IsTrue(PyObject* object);
void PyOS_AfterFork_Child();
void PyOS_BeforeFork();
PyObject* PyRun_FileExFlags(FILE* file, const char* path, int start, PyObject* globals,
                            PyObject* locals, int closes, void* flags);
PyObject* PySys_GetObject(const char* name);
int PySys_SetObject(const char* name, PyObject* value);
const char* PyUnicode_AsUTF8(PyObject* text);
void Py_DecRef(PyObject* object);
int Py_FinalizeEx();
[[gnu::weak]] void Py_LeaveRecursiveCall();

PyObject* PyInit_starter();
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

namespace dsec::starter {
namespace {

constexpr int file_input = 257;   // Py_file_input
constexpr int takes_a_tuple = 1;  // METH_VARARGS

PyObject* call_or_give_up(PyObject* steps, const char* name) {
  PyObject* const returned = PyObject_CallMethod(steps, name, nullptr);
  if (returned != nullptr) return returned;
  PyErr_Print();
  _exit(1);
}

// As the interpreter does after a script, before it reports any exception.
void flush_streams(PyObject* steps) {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject_CallMethod(steps, "flush", nullptr);
  PyErr_Restore(type, value, traceback);
}

int status_of_system_exit(PyObject* steps) {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  PyObject* const status = PyObject_CallMethod(steps, "status_of", "O", value);
  // The frames that these hold may have files to close.
  Py_DecRef(value);
  Py_DecRef(traceback);
  PyErr_Clear();
  return status != nullptr ? static_cast<int>(PyLong_AsLong(status)) : 1;
}

[[noreturn]] void run_script(PyObject* steps, const char* path) {
  FILE* const script = std::fopen(path, "rb");
  if (script == nullptr) give_up(Event::failed, 1);
  close(socket_number);
  PyObject* const globals = PyModule_GetDict(PyImport_AddModule("__main__"));
  const bool has_returned =
      PyRun_FileExFlags(script, path, file_input, globals, globals, 1, nullptr) != nullptr;

  // The script's tracer must not see our steps.
  PyEval_SetTrace(nullptr, nullptr);
  PyEval_SetProfile(nullptr, nullptr);
  flush_streams(steps);
  int status = 0;
  bool was_interrupted = false;
  if (!has_returned && PyErr_ExceptionMatches(PyExc_SystemExit) != 0) {
    status = status_of_system_exit(steps);
  } else if (!has_returned) {
    was_interrupted = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) != 0;
    PyErr_Print();
    status = 1;
  }

  PyObject* const is_done = PyObject_CallMethod(steps, "wind_up", nullptr);
  if (is_done == nullptr || PyObject_IsTrue(is_done) != 1) {
    PyErr_Clear();
    if (Py_FinalizeEx() < 0) status = 120;
  }
  if (was_interrupted && std::signal(SIGINT, SIG_DFL) != SIG_ERR) kill(getpid(), SIGINT);
  std::exit(status);
}

// Python calls sys.excepthook with no frame beneath it, so the script's is the outermost.
PyObject* serve_as_hook(PyObject* steps, PyObject* /*exception*/) {
  if (Py_LeaveRecursiveCall != nullptr) Py_LeaveRecursiveCall();
  const char* const path = PyUnicode_AsUTF8(call_or_give_up(steps, "settle"));
  // Once for all children: the parent runs no more Python.
  PyOS_BeforeFork();
  serve();
  PyOS_AfterFork_Child();
  call_or_give_up(steps, "begin");
  await_call();
  run_script(steps, path);
}

PyMethodDef hook = {"serve", serve_as_hook, takes_a_tuple, nullptr};

}  // namespace
}  // namespace dsec::starter

// Makes no module. It takes the object in sys.excepthook as its steps, and raises to be called.
PyObject* PyInit_starter() {  // NOLINT(readability-identifier-naming)
  PyObject* const hook =
      PyCFunction_NewEx(&dsec::starter::hook, PySys_GetObject("excepthook"), nullptr);
  if (hook != nullptr && PySys_SetObject("excepthook", hook) == 0)
    PyErr_SetNone(PyExc_StopIteration);
  return nullptr;
}
