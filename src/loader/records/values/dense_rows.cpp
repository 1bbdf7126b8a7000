#include "loader/records/values/dense_rows.h"

#include <stdexcept>

#include "device/cpu/portable_isa.h"

namespace stoker {
namespace {

using Output = RecordProgram::Output;

Tensor describe(const RecordProgram& program, const Output& output, int64_t rows) {
  switch (output.kind) {
    case Output::Kind::kScalars: {
      const TensorPlan& plan = program.scalars.tensors[output.index];
      return {nullptr, plan.dtype, plan.is_matrix ? 2 : 1, {rows, plan.width, 1, 1}};
    }
    case Output::Kind::kPadded: {
      const PaddedPlan& plan = program.padded[output.index];
      return {nullptr,
              plan.source.values.element.result,
              2,
              {rows, static_cast<int64_t>(plan.length), 1, 1}};
    }
    case Output::Kind::kImage:
      return {nullptr, program.images[output.index].dtype, 4,
              program.images[output.index].shape(rows)};
    default:
      return {};
  }
}

/// For the elements that are not a plain value.
uint64_t compute(const RecordProgram& program, const Element& element, const RowTile& tile,
                 uint32_t row) {
  FaultKind fault = FaultKind::kNone;
  if (is_row_fact(element)) {
    const uint64_t bits = evaluate(element, tile.places[row].row, false, false, fault);
    if (fault != FaultKind::kNone) throw Malformed("its RowIndex: " + explain(fault, element));
    return bits;
  }
  const uint32_t slot = program.scalar_slots[element.column];
  const Cell& cell = tile.at(slot, row);
  const uint64_t bits = evaluate(element, cell.bits, cell.is_null != 0, false, fault);
  if (fault != FaultKind::kNone) throw BadCell(slot, explain(fault, element));
  return bits;
}

void write_column(const RecordProgram& program, const Element& element, const RowTile& tile,
                  ValueWriter& writer, uint8_t* out) {
  const uint32_t size = size_of(element.result);
  if (element.operation != Operation::kValue) {
    for (uint32_t row = 0; row < tile.rows; ++row)
      store_sized(out + size_t{row} * size, size, compute(program, element, tile, row));
    return;
  }
  const SourceColumn& source = program.scalars.sources[element.column];
  const uint32_t slot = program.scalar_slots[element.column];
  writer.begin(slot, source.ids, element, out);
  writer.add_column(tile, source.view);
  writer.flush();
}

void write_scalars(const RecordProgram& program, const TensorPlan& tensor, const RowTile& tile,
                   ValueWriter& writer, uint8_t* out) {
  const size_t size = size_of(tensor.dtype);
  const size_t width = tensor.width;
  const Element* const elements = &program.scalars.elements[tensor.first_element];
  if (elements->operation == Operation::kOneHot) {
    std::memset(out, 0, tile.rows * width * size);
    for (uint32_t row = 0; row < tile.rows; ++row) {
      store_sized(out + (row * width + compute(program, *elements, tile, row)) * size, size,
                  indicator(tensor.dtype, true));
    }
    return;
  }
  if (width == 1) return write_column(program, *elements, tile, writer, out);
  std::array<uint8_t, 8 * RowTile::kMostRows> column;
  for (size_t i = 0; i < width; ++i) {
    write_column(program, elements[i], tile, writer, column.data());
    cpu::with_size(size, [&]<class T>(T) {
      for (size_t row = 0, rows = tile.rows; row < rows; ++row)
        store(out + (row * width + i) * sizeof(T), load<T>(&column[row * sizeof(T)]));
    });
  }
}

void write_padded(const PaddedPlan& plan, const RowTile& tile, ValueWriter& writer, uint8_t* out) {
  const ListSource& source = plan.source;
  const uint32_t size = size_of(source.values.element.result);
  writer.begin(source.slot, source.values.ids, source.values.element, out);
  for (uint32_t row = 0; row < tile.rows; ++row, out += plan.length * size) {
    const Cell& cell = tile.at(source.slot, row);
    const Leaves leaves = writer.leaves_of(cell, source);
    if (plan.is_exact && cell.is_null != 0) {
      writer.add_nulls(plan.length);
      continue;
    }
    if (plan.is_exact && leaves.count != plan.length) {
      throw BadCell(source.slot, explain_length(plan.length));
    }
    const uint64_t kept = std::min(leaves.count, plan.length);
    writer.add(leaves, plan.keep == Keep::kLast ? leaves.count - kept : 0, kept);
    if (kept == plan.length) continue;
    for (uint64_t i = kept; i < plan.length; ++i) store_sized(out + i * size, size, plan.padding);
    writer.aim(out + plan.length * size);
  }
  writer.flush();
}

}  // namespace

DenseLayout::DenseLayout(const RecordProgram& program, uint64_t rows)
    : places(program.outputs.size()) {
  constexpr uint64_t kLargestBatch = uint64_t{1} << 50;
  for (const bool images : {false, true}) {
    table_bytes = bytes;
    for (size_t i = 0; i < places.size(); ++i) {
      const Output& output = program.outputs[i];
      if ((output.kind == Output::Kind::kImage) != images) continue;
      const Tensor one_row = describe(program, output, 1);
      places[i] = {bytes, static_cast<uint64_t>(one_row.elements()) * size_of(one_row.dtype),
                   describe(program, output, static_cast<int64_t>(rows))};
      bytes += round_up(places[i].row_bytes * rows, 256);
      if (bytes > kLargestBatch) throw std::invalid_argument("the features make too large a batch");
    }
  }
}

void write_dense_rows(const RecordProgram& program, const DenseLayout& layout, const RowTile& tile,
                      ValueWriter& writer, uint32_t index, uint8_t* table) {
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const Output& output = program.outputs[i];
    const auto out = [&] { return table + layout.places[i].of_row(index); };
    if (output.kind == Output::Kind::kScalars) {
      write_scalars(program, program.scalars.tensors[output.index], tile, writer, out());
    } else if (output.kind == Output::Kind::kPadded) {
      write_padded(program.padded[output.index], tile, writer, out());
    }
  }
}

void make_stand_in(const RecordProgram& program, const DenseLayout& layout, uint32_t to,
                   uint32_t from, uint8_t* table) {
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const Output& output = program.outputs[i];
    if (output.kind == Output::Kind::kImage) continue;
    const DenseLayout::Place& place = layout.places[i];
    std::memmove(table + place.of_row(to), table + place.of_row(from), place.row_bytes);
    if (output.kind != Output::Kind::kScalars) continue;
    const Element& element =
        program.scalars.elements[program.scalars.tensors[output.index].first_element];
    if (!is_row_fact(element)) continue;
    FaultKind fault = FaultKind::kNone;
    store_sized(table + place.of_row(to), size_of(element.result),
                evaluate(element, 0, false, true, fault));
  }
}

}  // namespace stoker
