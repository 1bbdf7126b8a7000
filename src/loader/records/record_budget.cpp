#include "loader/records/record_budget.h"

#include "base/text.h"
#include "loader/records/decode_gate.h"
#include "loader/records/row_geometry.h"
#include "loader/records/values/list_room.h"
#include "stoker/error.h"

namespace stoker {
namespace {

constexpr Limits kUnlimited{UINT64_MAX, UINT64_MAX};

}  // namespace

RecordBudget::RecordBudget(const RecordWorkload& workload, const LoaderOptions& options)
    : workload_(workload), options_(options) {
  Facts facts{{workload.program, workload.sizes}};
  facts.reading = known_ = workload.source->first_room();
  for (const auto& sample : workload.samples) {
    if (sample.render_bytes <= DecodeGate::kEachThread) continue;
    facts.decode_room = std::max(facts.decode_room, sample.render_bytes);
  }
  settle_or_explain(facts, options.measures_rows ? Occasion::kStart : Occasion::kEstimate);
}

void RecordBudget::adopt(const Geometry& geometry) {
  Facts facts = facts_;
  facts.adopted = geometry;
  settle_or_explain(facts, Occasion::kEstimate);
}

void RecordBudget::cover(const Shortfall& shortfall) {
  Facts facts = facts_;
  if (const auto* decode = dynamic_cast<const DecodeShortfall*>(&shortfall)) {
    facts.decode_room = round_up(decode->bytes, kMiB);
  } else if (const auto* chunk = dynamic_cast<const parquet::ChunkShortfall*>(&shortfall)) {
    known_.footprints.at(chunk->column).cover(chunk->wanted);
    facts.reading.footprints[chunk->column].cover(chunk->wanted.with_margin());
  } else {
    cover_room(dynamic_cast<const RoomShortfall&>(shortfall), facts);
  }
  settle_or_explain(facts, Occasion::kOutgrown);
}

void RecordBudget::cover_room(const RoomShortfall& shortfall, Facts& facts) const {
  if (shortfall.room == Room::kParsing) {
    facts.reading.parsing = std::max(2 * facts.reading.parsing, shortfall.wanted);
  } else {
    facts.enlarge(shortfall, workload_.program, workload_.sizes, layout_.window_room);
  }
}

bool RecordBudget::settles(const Facts& facts) {
  return is_affordable([&] { settle(facts); });
}

void RecordBudget::settle_or_explain(const Facts& facts, Occasion occasion) {
  Facts exact = facts;
  exact.reading.footprints = known_.footprints;
  if (settles(facts) || settles(exact)) return;
  if (!workload_.sizes.is_bounded) return settle_table(exact, occasion);
  settle(occasion == Occasion::kOutgrown ? with_largest_records(facts) : facts);
}

RecordBudget::Facts RecordBudget::with_largest_records(Facts facts) const {
  const RowSizes& sizes = workload_.sizes;
  if (facts.list_room > facts_.list_room)
    facts.list_room = std::max(facts.list_room, ample_list_room(workload_.program, sizes.extents));
  if (facts.window_bytes_per_row > facts_.window_bytes_per_row)
    facts.window_bytes_per_row = std::max(facts.window_bytes_per_row, sizes.large);
  return facts;
}

void RecordBudget::settle_table(Facts facts, Occasion occasion) {
  const RecordProgram& program = workload_.program;
  const auto take_census = [&] {
    return Census(workload_.dataset, workload_.source->segments().front(), program.slots, true);
  };
  const std::vector<RowRoom> rooms =
      facts.last_resorts(program, workload_.sizes, workload_.rows, occasion, take_census);
  const Census* const census = rooms.front().census.get();
  const uint64_t assembling = census != nullptr ? most_assembling_bytes(*census, program.slots) : 0;
  const ReadRoom surveyed = workload_.source->thorough_room();
  for (size_t i = 0; i < surveyed.footprints.size(); ++i) {
    parquet::Footprint footprint = surveyed.footprints[i];
    footprint.thread += assembling;
    facts.reading.footprints[i].cover(footprint);
  }
  for (const RowRoom& room : rooms) {
    static_cast<RowRoom&>(facts) = room;
    if (settles(facts)) return;
  }
  settle(facts);
}

RecordBudget::Facts RecordBudget::fitted(Facts facts, const Geometry& geometry) const {
  if (!facts.census) return facts;
  const RecordProgram& program = workload_.program;
  const uint64_t rows = std::max<uint64_t>(geometry.window_rows, 1);
  facts.fit(program, workload_.sizes, geometry, rows,
            most_cell_bytes(*facts.census, program.slots, rows, geometry.places));
  return facts;
}

void RecordBudget::use_engines(uint32_t engines) {
  Facts facts = facts_;
  if (std::exchange(facts.engines, engines) != engines) settle(facts);
}

Geometry RecordBudget::default_geometry(uint64_t memory) const {
  return row_geometry(workload_.sizes, workload_.rows, workload_.source->segments().size(),
                      !workload_.program.images.empty(), options_, memory);
}

void RecordBudget::settle(const Facts& given) {
  const auto geometry_for = [&](uint64_t memory) {
    return given.adopted.value_or(default_geometry(memory));
  };
  const auto least_for = [&](uint64_t memory) {
    return smallest(geometry_for(memory), fitted(given, geometry_for(memory)));
  };
  const uint64_t nominal = options_.memory.value_or(kDefaultMemory);
  const Facts facts = fitted(given, geometry_for(nominal));
  const RecordLayout enough = grown(least_for(nominal), facts, kUnlimited, true);
  const Limits limits =
      choose_limits(options_, enough.need, workload_.source->demand(enough.lanes).best_room());
  require_room(
      options_, limits, [&](uint64_t memory) { return least_for(memory).need; },
      [&](uint64_t memory) { return explain(least_for(memory), facts); });
  layout_ = grown(least_for(nominal), facts, limits, false);
  geometry_ = geometry_for(nominal);
  limits_ = limits;
  facts_ = facts;
}

std::string RecordBudget::explain(const RecordLayout& least, const Facts& facts) const {
  const DecoderShape& shape = least.decoder;
  const uint64_t decoder = least.decoders > 0 ? shape.library_bytes() + shape.scratch_bytes() : 0;
  const bool is_shuffling_window = options_.shuffle && least.window_bytes > 0;
  const std::string images =
      concat(" and decoding images ", format_bytes(decoder + least.decode_room),
             least.decode_room > 0 ? ", or more if a larger one follows" : "");
  return concat("Two batches take ", format_bytes(2 * (least.slab_bytes + least.annex_bytes)),
                ", making them ", format_bytes(2 * least.draft_bytes), ", the rows being read ",
                format_bytes(least.window_bytes + least.read_bytes + reading_bytes(least, facts)),
                is_shuffling_window ? " (see shuffle_rows)" : "",
                decoder + least.decode_room > 0 ? images : "");
}

}  // namespace stoker
