#!/bin/sh
# The project's tests. They need jq, which the image lacks.
python3 -Bc 'import shop; print([shop.total([150, 50], 10), shop.total([50], 0)])' |
	jq --exit-status '. == [180, 50]'
