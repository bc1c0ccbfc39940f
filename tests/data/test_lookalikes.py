import numpy as np
import pandas as pd
import pytest

from gpuboost import Dataset, GPUBoostRegressor

DAYS, NUMBERS = pd.date_range("2026-01-01", periods=600), np.arange(1, 601)


def fit(texts, **parameters):
    model = GPUBoostRegressor(n_estimators=1, **parameters)
    return model.fit({"cell": ["unknown", *texts[1:]]}, NUMBERS)


@pytest.mark.parametrize(
    ("texts", "advice"),
    [
        *((DAYS.strftime(form), "dates.*to_datetime") for form in ("%Y-%m-%d %H:%M", "%d.%m.%Y")),
        *(
            ([form.format(n * 3.17) for n in NUMBERS], "amounts.*to_numeric")
            for form in ("{:.2f}", "${:,.2f}", "{:.0f},50")
        ),
    ],
)
def test_dates_and_amounts_as_text_draw_a_warning(texts, advice):
    with pytest.warns(UserWarning, match=f"Column 'cell' looks like {advice}"):
        fit(texts)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["{}", "{:05}", "{:05}.1", "A{}.5", "192.168.{}.10", "+44 20 {}"])
def test_codes_are_categories(form):
    fit([form.format(n) for n in NUMBERS])


@pytest.mark.filterwarnings("error")
def test_few_levels_and_declared_ones_are_categories():
    fit([f"{n % 4}.5" for n in NUMBERS])
    fit(DAYS.astype(str), categorical_features=["cell"])


def test_a_dataset_is_checked_as_a_frame_is():
    frame = pd.DataFrame({"day": DAYS.astype(str), "count": NUMBERS})
    with pytest.raises(ValueError, match="Column 'count' is the target"):
        Dataset(frame, frame["count"])
    with pytest.warns(UserWarning, match="Column 'day' looks like dates"):
        Dataset(frame[["day"]], frame["count"])
