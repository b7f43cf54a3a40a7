# Prints "NAME PAGE" for each name in the NAME section of each page, where PAGE is the file's name.
$1 == ".Sh" { in_names = $2 == "NAME" }
in_names && $1 == ".Nm" { print $2, parts[split(FILENAME, parts, "/")] }
