# Prints one row of the benchmark's table; see `row` in measure.bash.

# Sets `median`, `spread` (half the distance between the quartiles) and `doubt` (about the 95%
# confidence interval of the median, as in a notched box plot).
function summarize(list,    values, count, i, j, value) {
    count = split(list, values)
    for (i = 2; i <= count; i++) {
        value = values[i] + 0
        for (j = i; j > 1 && values[j - 1] + 0 > value; j--)
            values[j] = values[j - 1]
        values[j] = value
    }
    median = quantile(values, count, 0.5)
    spread = (quantile(values, count, 0.75) - quantile(values, count, 0.25)) / 2
    doubt = 3.16 * spread / sqrt(count)
    return number(median) (count > 1 ? " ± " number(spread) : "") " " unit
}

function quantile(values, count, share,    at, low) {
    at = 1 + (count - 1) * share
    low = int(at)
    return values[low] + (at > low ? (at - low) * (values[low + 1] - values[low]) : 0)
}

# With as many decimals as the median needs.
function number(x,    size) {
    size = median < 0 ? -median : median
    return sprintf(size < 10 ? "%.2f" : size < 100 ? "%.1f" : "%.0f", x)
}

BEGIN {
    target = kind == "" ? "" : kind == "cheaper" ? "at least " limit "× cheaper" : "at most " limit "×"
    our_figure = summarize(ours)
    if (theirs !~ /[0-9]/) {
        printf "| %s | %s | %s | | | %s | skipped |\n", work, our_figure, peer, target
        exit
    }
    our_median = median
    our_doubt = doubt
    their_figure = summarize(theirs)
    top = kind == "cheaper" ? median : our_median
    bottom = kind == "cheaper" ? our_median : median
    share = kind == "" ? 1 : kind == "cheaper" ? 1 / limit : limit
    margin = share * median - our_median
    result = kind == "" ? "" : margin ^ 2 < our_doubt ^ 2 + (share * doubt) ^ 2 ? "too close to tell" : margin >= 0 ? "met" : "**missed**"
    printf "| %s | %s | %s | %s | %s | %s | %s |\n", work, our_figure, peer, their_figure,
        (bottom > 0 ? sprintf("%.2f", top / bottom) : ""), target, result
}
