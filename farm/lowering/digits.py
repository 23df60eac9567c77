"""Division and square roots, a digit at a time. The netlist cuts them into stages."""

from farm.lowering.netlist import FALSE, MAX_WIDTH, Netlist, Signal, literal


def divider(net: Netlist, dividend: Signal, divisor: Signal) -> Signal:
    """Restoring division of non-negative values. Quotient bits shift in as the dividend's leave."""
    width = min(divisor.width + 1, MAX_WIDTH)
    divisor = net.resize(divisor, width)
    remainder, digits = literal(0, width), net.resize(dividend, dividend.width - 1)
    for _ in range(digits.width):
        remainder = _shift_in(net, remainder, net.bits(digits, digits.width - 1, 1))
        remainder, fits = _subtract_if_fits(net, remainder, divisor)
        digits = _shift_in(net, digits, fits)
    return net.join(FALSE, digits)


def square_root(net: Netlist, radicand: Signal) -> Signal:
    """The digit-by-digit root of a non-negative value, rounded down."""
    count = radicand.width // 2
    pairs = net.resize(radicand, 2 * count)
    remainder, root = literal(0, count + 2), literal(0, count)
    for step in range(count):
        pairs = net.at(pairs, remainder.time)
        remainder = _shift_in(net, remainder, net.bits(pairs, 2 * (count - step - 1), 2))
        remainder, fits = _subtract_if_fits(net, remainder, net.join(root, literal(1, 2)))
        root = _shift_in(net, root, fits)
    return net.join(FALSE, root)


def _shift_in(net: Netlist, word: Signal, bits: Signal) -> Signal:
    if word.width == bits.width:
        return bits
    return net.join(net.resize(word, word.width - bits.width), bits)


def _subtract_if_fits(net: Netlist, remainder: Signal, amount: Signal) -> tuple[Signal, Signal]:
    remainder = net.ready(remainder, net.effort("std_sub", remainder.width) + net.effort("std_mux"))
    amount = net.at(amount, remainder.time)
    fits = net.compare("std_ge", remainder, amount)
    return net.choose(fits, net.binary("std_sub", remainder, amount), remainder), fits
