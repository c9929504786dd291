#include "dwarf/names/name.h"

#include "dwarf/names/demangle.h"

static void test_matching(void)
{
	static const struct {
		const char *typed, *full;
		bool matches;
	} cases[] = {
		{ "Cart::add", "shop::Cart::add(int)", true },
		{ "art::add", "shop::Cart::add(int)", false },
		{ "::add", "shop::add(int)", false },
		{ "add(const char*)", "Cart::add(char const*)", true },
		{ "add(char *)", "Cart::add(char const*)", false },
		{ "add(unsigned)", "add(unsigned int)", true },
		{ "add(long)", "add(long long)", false },
		{ "add(void)", "add()", true },
		{ "size() const", "Cart::size()", false },
		{ "f(const std::string &)",
		  "f(std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> > const&)",
		  true },
		{ "twice<long>", "shop::twice<long int>", true },
		{ "twice<int>", "shop::twice<long>", false },
		{ "Box::get", "Box<std::pair<int, int> >::get", true },
		{ "shop::f", "shop::(anonymous namespace)::f", true },
		{ "name", "Cart::name[abi:cxx11]", true },
		{ "operator<", "Cart::operator<<", false },
		{ "operator<<", "operator<< <char>", true },
		{ "Book::fmt", "<ledger::Book as core::fmt::Display>::fmt", true },
		{ "Display::fmt", "<ledger::Book as core::fmt::Display>::fmt", true },
		{ "<Book as Debug>::fmt", "<ledger::Book as core::fmt::Display>::fmt", false },
		{ "Book::post", "ledger::other::<impl ledger::Book>::post", true },
		{ "widen<u8>", "books::widen::<u8>", true },
		{ "Tank.Fill", "example.com/fuel.(*Tank).Fill", true },
		{ "main.Max", "main.Max[go.shape.int_0]", true },
		{ "main.dive", "main.dive.func1", false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(name) typed = name_parse(cases[i].typed);

		if (name_matches(typed, cases[i].full) != cases[i].matches)
			g_test_fail_printf("'%s' against '%s'", cases[i].typed, cases[i].full);
	}
}

static void test_roles(void)
{
	static const struct {
		const char *symbol, *stem;
		enum symbol_role role;
	} cases[] = {
		{ "f.constprop.0.isra.0", "f", ROLE_CLONE },
		{ "f.part.0.constprop.1", "f", ROLE_PART },
		{ "f.isra.0.cold", "f", ROLE_COLD },
		{ "f.llvm.1234", "f", ROLE_FUNCTION },
		{ "main.part", "main.part", ROLE_FUNCTION },
		{ "_ZThn8_N1A1fEv", "_ZThn8_N1A1fEv", ROLE_STUB },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		enum symbol_role role;
		g_autofree char *stem = demangle_stem(cases[i].symbol, &role);

		g_assert_cmpstr(stem, ==, cases[i].stem);
		g_assert_cmpint(role, ==, cases[i].role);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/name/matching", test_matching);
	g_test_add_func("/name/roles", test_roles);
	return g_test_run();
}
