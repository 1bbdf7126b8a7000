#include <cstring>

#include "bindings.h"

namespace stoker::python {
namespace {

/// Printable whatever bytes a damaged file put into it.
nb::object message_of(const std::exception& error) {
  const char* text = error.what();
  return nb::steal(
      PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "backslashreplace"));
}

void raise_instance(const nb::object& error) { PyErr_SetObject(error.type().ptr(), error.ptr()); }

nb::object our_type(const char* name) { return nb::module_::import_("stoker._errors").attr(name); }

void translate(const std::exception_ptr& pointer, void* /*payload*/) {
  try {
    std::rethrow_exception(pointer);
  } catch (const IoError& error) {
    // OSError picks its subclass by the code.
    raise_instance(nb::handle(PyExc_OSError)(error.code(), message_of(error)));
  } catch (const BudgetError& error) {
    raise_instance(our_type("BudgetError")(message_of(error), error.required()));
  } catch (const DataError& error) {
    raise_instance(our_type("DataError")(message_of(error)));
  } catch (const OutOfMemoryError& error) {
    raise_instance(our_type("OutOfMemoryError")(message_of(error)));
  } catch (const Error& error) {
    raise_instance(our_type("Error")(message_of(error)));
  } catch (const std::invalid_argument& error) {
    raise_instance(nb::handle(PyExc_ValueError)(message_of(error)));
  }
}

}  // namespace

void bind_errors(nb::module_& /*module*/) { nb::register_exception_translator(translate); }

}  // namespace stoker::python
