import pytest
from support import PLACES


@pytest.fixture
def place(request):
    return PLACES[request.param]()
