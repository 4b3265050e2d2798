def relative_error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()
