/* Throws through functions that are probed, one of which is reached by a jump. */
#include <cstdio>
#include <stdexcept>

namespace shop
{
static volatile int sold;

__attribute__((noinline)) int charge(int price)
{
    if (price < 0)
        throw std::range_error("refund");
    return price + sold;
}

__attribute__((noinline)) int sell(int price)
{
    return charge(price);
}

__attribute__((noinline)) int attempt(int price)
{
    try {
        return sell(price) + 1;
    } catch (const std::range_error &) {
        return 0;
    }
}
} // namespace shop

int main()
{
    int total = 0;
    for (volatile int price = -1; price < 1; price = price + 1)
        total += shop::attempt(price);
    return std::printf("total %d\n", total) < 0;
}
