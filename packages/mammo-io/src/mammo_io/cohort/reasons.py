"""Why files are left out. In `excluded.csv`, a reason is a cause, and perhaps a colon and its details."""

from collections import Counter

import pandas as pd


def reason_counts(reasons: pd.Series) -> dict[str, int]:
    """Count reasons, commonest first, without the details that follow a colon.

    Args:
        reasons: The ``reason`` column of ``Cohort.excluded``.

    Examples:
        >>> reason_counts(pd.Series(["recalled", "damaged: no pixels", "damaged: too short"]))
        {'damaged': 2, 'recalled': 1}
    """
    causes = [reason.partition(":")[0] for reason in sorted(reasons)]
    return dict(Counter(causes).most_common())
