"""Tables as text, for the tests of `convert`."""

import csv
import io

PLAIN = "id,name,price\n1,Zoë,1.5\n2,Bob,\n3,,-2.25\n"
COLUMNS = {"id": [1, 2, 3], "name": ["Zoë", "Bob", None], "price": [1.5, None, -2.25]}


def table_text(separator, **columns):
    content = io.StringIO()
    rows = zip(*(values.split() for values in columns.values()), strict=True)
    csv.writer(content, delimiter=separator).writerows([columns, *rows])
    return content.getvalue()
