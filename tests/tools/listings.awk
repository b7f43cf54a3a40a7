# Cuts the C and CUDA listings out of man pages and Markdown, into sources in `folder`.
#
# A whole program gets a file of its own. A fragment becomes a function in fragments.c, cuda.c or
# kernels.cu, by what it needs, with any static function before it left outside. listings.h declares
# the names that fragments take for granted, and a page adds to them with `.\" given: DECLARATIONS`.

FNR == 1 { section = given = "" }
/^\.Sh / { section = $2 }
/^\.\\" given: / { given = substr($0, 12) }

/^\.Ed|^```$/ && collecting { write_listing() }
collecting { lines[++count] = FILENAME ~ /\.md$/ ? $0 : from_roff($0) }
/^\.Bd -literal/ && section == "EXAMPLES" || /^```(c|cuda)$/ {
    collecting = 1
    count = 0
    first = FNR + 1
}

function from_roff(line) {
    gsub(/\\&/, "", line)
    gsub(/\\e/, "\\", line)
    return line
}

function mentions(pattern,    i) {
    for (i = 1; i <= count; i++)
        if (lines[i] ~ pattern)
            return 1
    return 0
}

function write_lines(from, to, file,    i) {
    printf "#line %d \"%s\"\n", first + from - 1, FILENAME >file
    for (i = from; i <= to; i++)
        print lines[i] >file
}

function write_fragment(file,    outside) {
    if (lines[1] ~ /^static /)
        while (outside < count && lines[++outside] != "}")
            continue
    write_lines(1, outside, file)
    printf "int listing_%d(void)\n{\n%s\n", listings, given >file
    write_lines(outside + 1, count, file)
    print "return 0;\n}" >file
}

# A listing in which no line ends a statement or opens a block is for the shell.
function write_listing(    needs) {
    collecting = 0
    if (!mentions("[;{]$"))
        return
    listings++
    needs = mentions("<<<") ? "kernels.cu" : mentions("cuda[A-Z]") ? "cuda.c" : "fragments.c"
    if (mentions("^int main\\("))
        write_lines(1, count, folder "/program-" listings "-" needs)
    else
        write_fragment(folder "/" needs)
    print FILENAME
}
