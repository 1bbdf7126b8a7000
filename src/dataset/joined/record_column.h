#pragma once

#include "dataset/records/record_catalog.h"
#include "dataset/tables/table_catalog.h"

// One column of some records, read as a table's is. Each cursor reads and parses whole records, so
// this is only for those that are joined with tables.
namespace stoker {

ColumnEstimate estimate_column(const RecordCatalog& catalog, const ParsedColumn& column);

std::unique_ptr<TableCursor> make_column_cursor(const RecordCatalog& catalog, ParsedColumn column,
                                                const ColumnRead::Origin& origin, Ledger& ledger);

}  // namespace stoker
