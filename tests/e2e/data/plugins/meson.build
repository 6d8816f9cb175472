# The tests compile this themselves, in several ways. It is here so that the linters know its flags.
add_languages('c', native: false)
shared_module('recorder', 'recorder.c', dependencies: kite_sink_dep, build_by_default: false)
