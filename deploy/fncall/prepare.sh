#!/bin/sh
# Does once, in the image, what every compile would otherwise repeat.
set -eu

# g++ uses it when its flags agree with these, which are the language table's.
header=$(find /usr/include -path '*/bits/stdc++.h' | head -n 1)
g++ -std=c++17 -O2 -x c++-header "$header" -o "$header.gch"

# Go 1.20 and later come without compiled packages.
[ -d "$(go env GOROOT)/pkg/$(go env GOOS)_$(go env GOARCH)" ] || HOME=/root go build std
