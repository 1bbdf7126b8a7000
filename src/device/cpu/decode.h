#pragma once

#include <algorithm>

#include "device/cpu/kernels.h"
#include "device/cpu/portable_isa.h"
#include "kernels/slice_values.h"

namespace stoker::cpu {

template <class Isa>
void unpack_runs(const Encoded& encoded, uint32_t count, uint32_t* out) {
  for (uint32_t r = 0; r < encoded.run_count; ++r) {
    const PackedRun& run = encoded.runs[r];
    const uint32_t length = end_of_run(encoded, r, count) - run.first;
    if (run.width > 0) {
      Isa::unpack(encoded.bytes, run.bit_offset, run.width, length, out + run.first);
      continue;
    }
    const auto repeated = static_cast<uint32_t>(run.base);
    for (uint32_t i = 0; i < length; i += kOverrun) {
      std::fill_n(out + run.first + i, kOverrun, repeated);
    }
  }
}

template <class T>
void sum_deltas(const PageSlice& slice, T* out) {
  const Encoded deltas = slice.values;
  const ValueFormat format = slice.format;
  uint64_t sum = slice.start;
  for (uint32_t r = 0; r < deltas.run_count; ++r) {
    const PackedRun run = deltas.runs[r];
    for (uint32_t i = run.first, end = end_of_run(deltas, r, slice.count); i < end; ++i) {
      sum += unpack(deltas.bytes, run, i);
      out[i] = static_cast<T>(from_integer(format, sum));
    }
  }
}

inline uint32_t highest_in(const uint32_t* values, size_t count) {
  // Four quarters at once, so that no step waits for the one before.
  const size_t quarter = count / 4;
  uint32_t highest = 0;
  for (size_t i = 0; i < quarter; ++i) {
    highest =
        std::max(highest, std::max(std::max(values[i], values[i + quarter]),
                                   std::max(values[i + 2 * quarter], values[i + 3 * quarter])));
  }
  for (size_t i = 4 * quarter; i < count; ++i) highest = std::max(highest, values[i]);
  return highest;
}

/// The vectorised cases. Returns false for any other, and for a page slice with a fault in it.
template <class Isa, class T>
bool decode_quickly(const DecodeJob& job, uint32_t* indices, T* out) {
  const PageSlice& slice = job.slice;
  const uint32_t count = slice.count;
  const uint8_t* const bytes = slice.values.bytes;
  const bool as_stored = slice.format.conversion == Conversion::kTruncate;
  if (slice.coding == Coding::kDictionary) {
    unpack_runs<Isa>(slice.values, count, indices);
    if (highest_in(indices, count) >= slice.dictionary_size) return false;
    Isa::look_up(reinterpret_cast<const T*>(job.dictionary), slice.dictionary_size, indices, count,
                 out);
  } else if (slice.coding == Coding::kPacked) {
    unpack_runs<Isa>(slice.values, count, indices);
    for (uint32_t i = 0; i < count; ++i) out[i] = static_cast<T>(indices[i]);
  } else if (slice.coding == Coding::kDelta) {
    sum_deltas(slice, out);
  } else if (slice.coding == Coding::kRowNumbers) {
    const uint64_t first = slice.first_row;
    for (uint32_t i = 0; i < count; ++i) out[i] = static_cast<T>(first + i);
  } else if (as_stored && slice.coding == Coding::kSplit) {
    for (uint32_t i = 0; i < count; ++i) {
      out[i] = static_cast<T>(little_endian(bytes + i, count, sizeof(T)));
    }
  } else if (as_stored && slice.format.file_size == sizeof(T)) {
    std::memcpy(out, bytes, count * sizeof(T));
  } else if (as_stored) {
    for (size_t i = 0; i < count; ++i) out[i] = static_cast<T>(load<uint32_t>(bytes + 4 * i));
  } else {
    return false;
  }
  return true;
}

/// Writes the values that are not null, one after another. A fault's row is the value's index.
template <class Isa, class T>
Fault decode_values(const DecodeJob& job, DecodeScratch& scratch, T* out) {
  if (job.slice.count == 0 || decode_quickly<Isa>(job, scratch.indices, out)) return {};
  for (uint32_t i = 0; i < job.slice.count; ++i) {
    FaultKind kind = FaultKind::kNone;
    out[i] = static_cast<T>(value_at(job.slice, job.dictionary, i, kind));
    if (kind != FaultKind::kNone) return {i, 0, kind};
  }
  return {};
}

template <class T>
void scatter(const T* values, const uint32_t* places, uint32_t count, T* out) {
  // Loads come first, in groups, since processors may not move them past stores to unknown places.
  constexpr uint32_t kGroup = 4;
  uint32_t i = 0;
  for (; i + kGroup <= count; i += kGroup) {
    T* to[kGroup];
    T from[kGroup];
    for (uint32_t k = 0; k < kGroup; ++k) {
      __builtin_prefetch(out + places[i + k + kOverrun]);
      to[k] = out + places[i + k];
      from[k] = values[i + k];
    }
    for (uint32_t k = 0; k < kGroup; ++k) *to[k] = from[k];
  }
  for (; i < count; ++i) out[places[i]] = values[i];
}

inline uint32_t row_of_value(const PageSlice& slice, const uint32_t* levels, uint64_t value) {
  uint32_t row = 0;
  for (; row + 1 < slice.rows; ++row) {
    if (levels[row] == slice.defined_level && value-- == 0) break;
  }
  return row;
}

template <class Isa, class T>
Fault decode_as(const DecodeJob& job, DecodeScratch& scratch) {
  const PageSlice& slice = job.slice;
  const uint32_t rows = slice.rows;
  const uint32_t* const places = job.places;
  T* const out = reinterpret_cast<T*>(job.values);
  T* const dense = slice.count == rows && !places ? out : reinterpret_cast<T*>(scratch.values);
  Fault fault = decode_values<Isa>(job, scratch, dense);

  if (slice.count < rows) {
    unpack_runs<Isa>(slice.levels, rows, scratch.indices);
    const uint32_t defined_level = slice.defined_level;
    const uint32_t* const levels = scratch.indices;
    uint8_t* const nulls = job.nulls;
    if (places) {
      for (size_t row = 0, next = 0; row < rows; ++row) {
        const bool is_null = levels[row] != defined_level;
        const uint32_t place = places[row];
        out[place] = dense[next];
        nulls[place] = is_null;
        next += !is_null;
      }
    } else {
      for (size_t row = 0; row < rows; ++row) nulls[row] = levels[row] != defined_level;
      Isa::spread(dense, nulls, rows, out);
    }
    if (fault.kind != FaultKind::kNone) fault.row = row_of_value(slice, levels, fault.row);
  } else if (places) {
    scatter(dense, places, rows, out);
  }
  fault.row += slice.first_row;
  return fault;
}

template <class Isa>
Fault decode(const DecodeJob& job, DecodeScratch& scratch) {
  return with_size(job.slice.format.size,
                   [&](auto zero) { return decode_as<Isa, decltype(zero)>(job, scratch); });
}

template <class Isa>
void pick(const uint8_t* from, uint32_t size, const uint32_t* order, uint32_t count, uint8_t* out) {
  with_size(size, [&]<class T>(T) {
    Isa::stream_picks(reinterpret_cast<const T*>(from), order, count, reinterpret_cast<T*>(out));
  });
  Isa::finish_streaming();
}

inline void tabulate(const Permutation& permutation, bool inverts, uint32_t rows, uint32_t* table,
                     Scratch& scratch) {
  // Each pass over the positions still out of range is vectorised; a loop for each would not be.
  const Permutation network = permutation;
  uint32_t* const values = scratch.indices;
  auto* const positions = reinterpret_cast<uint32_t*>(scratch.values);
  for (uint32_t first = 0; first < rows; first += kSliceRows) {
    uint32_t count = std::min(kSliceRows, rows - first);
    for (uint32_t i = 0; i < count; ++i) values[i] = positions[i] = first + i;
    while (count > 0) {
      for (uint32_t i = 0; i < count; ++i) values[i] = network.forward(values[i]);
      uint32_t kept = 0;
      for (uint32_t i = 0; i < count; ++i) {
        const uint32_t value = values[i];
        const uint32_t position = positions[i];
        if (inverts) {
          table[std::min(value, rows)] = position;  // There is a spare entry for this.
        } else {
          table[position] = value;
        }
        values[kept] = value;
        positions[kept] = position;
        kept += value >= rows ? 1 : 0;
      }
      count = kept;
    }
  }
}

}  // namespace stoker::cpu
