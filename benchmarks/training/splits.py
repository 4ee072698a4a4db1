"""Running a case on each split, and turning its figures into the rows of a table."""

from benchmarks.harness import options, spread

# The digits and the scale of figures that are not shown as fractions to three places.
FORMATS = {"Accuracy, %": (2, 100), "Precision": (4, 1), "Log loss": (4, 1)}


def split_options(description, **extra):
    """Recorded tables use seeds 0 to 9. Try ideas on others, with `--first 100`."""
    args = options(description, splits=10, first=0, **extra)
    args.seeds = range(args.first, args.first + args.splits)
    return args


def summary(splits, columns):
    """One row for each method, from each split's {method: {column: figure}}."""

    def cell(method, column):
        if column not in splits[0][method]:
            return ""
        return spread([split[method][column] for split in splits], *FORMATS.get(column, ()))

    return [[method, *(cell(method, column) for column in columns)] for method in splits[0]]


def under(name, rows):
    """Put a case's name before the first of its rows."""
    return [["" if position else name, *row] for position, row in enumerate(rows)]
