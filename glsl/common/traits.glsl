// An operand of a conversion, which may have any type and lie in any binding. `convert/bound.rs` makes its traits.

// The low bits are its type.
EXPORT const uint TYPE_BITS = 15;
// An operand that lacks this is a number.
EXPORT const uint IS_TENSOR = 1 << 4;
// Where its data lies, if not in the first binding. Its indices lie in the third unless they lie in the fourth.
EXPORT const uint DATA_IN_THIRD = 1 << 5;
EXPORT const uint DATA_IN_FOURTH = 1 << 6;
EXPORT const uint INDICES_IN_FOURTH = 1 << 7;
// It has an element for each of a group's, and not one for all.
EXPORT const uint ADVANCES = 1 << 8;
// Its fill values are converted like its data. Otherwise they are results.
EXPORT const uint FILLS_FIRST = 1 << 9;
// The kernel reads the traits as a parameter.
EXPORT const uint ANY_TRAITS = 1 << 10;
// The four lanes have one address, or addresses that are a fixed step apart, so one walk through the map serves them.
EXPORT const uint ONE_FOR_ALL_LANES = 1 << 11;
EXPORT const uint IN_STEP = 1 << 12;
// It has no data, and nothing is loaded: each element is its own address, as a u32. A constant's are all fill.
EXPORT const uint COUNTS = 1 << 13;

Traits next_traits(Traits fixed_traits) {
    return has(fixed_traits, ANY_TRAITS) ? next_word() : fixed_traits;
}

DType type_of(Traits traits) { return traits & TYPE_BITS; }

uvec4 load_words(Traits traits, uvec4 at) {
    Form form = has(traits, ONE_FOR_ALL_LANES) ? ONE_LANE : 0;
    if (has(traits, DATA_IN_THIRD | DATA_IN_FOURTH)) return load_index_words(form, has(traits, DATA_IN_THIRD), at);
    return uvec4(source_word(at.x), source_word(at.y), source_word(at.z), source_word(at.w));
}

// An element for each lane.
Elements load_each(Traits traits, uvec4 at) {
    if (has(traits, COUNTS)) return Elements(at, uvec4(0));
    uint bytes = bytes_of(type_of(traits));
    uvec4 word = bytes < 4 ? at * bytes / 4 : at * (bytes / 4), low = load_words(traits, word);
    if (bytes < 4) low = low >> (at * bytes % 4 * 8) & bits_of(type_of(traits));
    return Elements(low, bytes == 8 ? load_words(traits, word + 1) : uvec4(0));
}
