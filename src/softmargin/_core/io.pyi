from softmargin._core.arguments import BadLine, Floats, Longs, Matrix, ParsedRows

def parse_svmlight(
    text: bytes, *, first_index: int, single_precision: bool, needs_query_ids: bool
) -> ParsedRows | BadLine: ...
def format_svmlight(
    matrix: Matrix,
    labels: Floats,
    label_offsets: Longs,
    query_ids: Longs | None,
    *,
    first_index: int,
    marks_width: bool,
) -> bytes: ...
