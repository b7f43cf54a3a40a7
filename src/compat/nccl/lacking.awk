# Usage: awk -f lacking.awk lacking.def PAGE. Puts the list into the page, in place of @LACKING@.
FNR == NR && /^TOPIC/ { split($0, part, "\""); list = list end ".It " part[2] "\n"; end = "" }
FNR == NR && /^LACKS/ { sub(/\).*/, "", $2); list = list (end ? " ,\n" : "") ".Sy " $2; end = "\n" }
FNR != NR { print $0 == "@LACKING@" ? list : $0 }
