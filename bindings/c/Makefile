# make && make install PREFIX=/opt/cudirect
PREFIX ?= /usr/local
PROFILE ?= release
CARGO_TARGET_DIR ?= ../../target

library = $(CARGO_TARGET_DIR)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))/libcudirect_c.so
version = $(shell sed -n '/^\[workspace.package/,/^version/s/^version = "\(.*\)"/\1/p' ../../Cargo.toml)

.PHONY: all header install

all:
	cargo build --locked --package cudirect-c --profile $(PROFILE)

header:
	CUDIRECT_WRITE_HEADER=1 cargo test --package cudirect-c --test header

# It does not build, since root seldom has Rust.
install:
	install -D -m 755 "$(library)" "$(DESTDIR)$(PREFIX)/lib/libcudirect.so.0"
	ln -sf libcudirect.so.0 "$(DESTDIR)$(PREFIX)/lib/libcudirect.so"
	install -D -m 644 include/cudirect.h "$(DESTDIR)$(PREFIX)/include/cudirect.h"
	install -d "$(DESTDIR)$(PREFIX)/lib/pkgconfig"
	{ printf 'prefix=%s\n' "$(subst $() ,\ ,$(PREFIX))"; sed 's/@VERSION@/$(version)/' cudirect.pc.in; } \
	  > "$(DESTDIR)$(PREFIX)/lib/pkgconfig/cudirect.pc"
