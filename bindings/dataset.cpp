#include "ranges.h"

namespace stoker::python {
namespace {

std::vector<std::string> from_texts(const nb::list& texts) {
  std::vector<std::string> strings;
  for (const nb::handle text : texts) strings.push_back(from_text(nb::cast<nb::str>(text)));
  return strings;
}

}  // namespace

void bind_dataset(nb::module_& module) {
  nb::class_<Dataset>(module, "Dataset")
      .def_static("open",
                  [](const nb::list& sources) {
                    const std::vector<std::string> paths = from_texts(sources);
                    const WithoutGil unlocked;
                    return Dataset(paths);
                  })
      .def_static("reopen",
                  [](const nb::list& files, const RangePairs& rows, uint64_t fingerprint) {
                    const std::vector<std::string> paths = from_texts(files);
                    const WithoutGil unlocked;
                    return Dataset::reopen(paths, from_pairs(rows), fingerprint);
                  })
      .def("size", &Dataset::size)
      .def("fingerprint", &Dataset::fingerprint)
      .def("rows", [](const Dataset& self) { return to_pairs(self.rows()); })
      .def("files",
           [](const Dataset& self) {
             nb::list files;
             for (const std::string& path : self.files()) files.append(to_text(path));
             return files;
           })
      .def("schema",
           [](const Dataset& self) {
             nb::list fields;
             for (const Field& field : self.schema()) {
               fields.append(
                   nb::make_tuple(to_text(field.name), to_text(field.type), field.loadable));
             }
             return fields;
           })
      .def("slice", [](const Dataset& self, uint64_t begin,
                       uint64_t end) { return self.slice({begin, end}); })
      .def("split", &Dataset::split);
}

}  // namespace stoker::python
