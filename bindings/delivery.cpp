// The `__next__` of every iterator. A signal handler can raise between any two steps of Python
// code, so none may run once a batch has been counted.

#include <algorithm>
#include <condition_variable>
#include <thread>
#include <utility>
#include <vector>

#include "base/fork.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "bindings.h"

namespace stoker::python {
namespace {

/// Lets one thread at a time into an iterator, since its next batch stays the same until counted.
class Exclusive {
 public:
  explicit Exclusive(const PyObject* iterator) : own_(iterator, std::this_thread::get_id()) {
    while (std::ranges::count(all_.entries, iterator, &Entry::first) > 0) await_a_leaver();
    all_.entries.push_back(own_);
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;

  ~Exclusive() {
    std::erase(all_.entries, own_);
    if (!std::exchange(all_.is_awaited, false)) return;
    const Lock lock(all_.mutex);
    ++all_.leavers;
    all_.left.notify_all();
  }

 private:
  using Entry = std::pair<const PyObject*, std::thread::id>;

  struct Entered {
    // The interpreter's lock guards these two.
    std::vector<Entry> entries;
    bool is_awaited = false;

    Mutex mutex;
    uint64_t leavers STOKER_GUARDED_BY(mutex) = 0;
    std::condition_variable left;
  };

  void await_a_leaver() {
    if (std::ranges::count(all_.entries, own_) > 0) {
      throw Error("next() was called on an iterator from within its own next()");
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    all_.is_awaited = true;
    const uint64_t seen = count_leavers();
    const WithoutGil unlocked;
    Lock lock(all_.mutex);
    all_.left.wait_for(lock, WaitScope::kInterval, [&] {
      all_.mutex.assert_held();
      return all_.leavers != seen;
    });
  }

  uint64_t count_leavers() {
    const Lock lock(all_.mutex);
    return all_.leavers;
  }

  Entered& all_ = process_wide<Entered>();
  Entry own_;
};

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object prepare_batch(nb::handle self) {
  static PyObject* const kName = PyUnicode_InternFromString("_prepare_batch");
  return checked(stay_if_ended([&] { return PyObject_CallMethodNoArgs(self.ptr(), kName); }));
}

nb::object deliver(nb::handle self) {
  const Exclusive exclusive(self.ptr());
  const auto prepared = nb::cast<nb::tuple>(prepare_batch(self));
  // A handler that is due would otherwise run in the caller, before that has stored the batch.
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  for (size_t i = 1; i < prepared.size(); ++i) checked(PyObject_CallNoArgs(prepared[i].ptr()));
  return prepared[0];
}

}  // namespace

void bind_delivery(nb::module_& module) {
  module.attr("deliver") = nb::cpp_function(&deliver, nb::is_method(), nb::name("__next__"));
}

}  // namespace stoker::python
