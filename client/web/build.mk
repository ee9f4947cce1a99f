# The page needs no build step: perfctl embeds these files as they are.
TEST_PACKAGES += chromium chromium-driver fonts-dejavu-core python3-selenium

.PHONY: check-web

check-web: ## Type-check the dashboard's JavaScript (needs node-typescript)
	tsc --allowJs --checkJs --strict --noEmit --noUnusedLocals --noImplicitReturns \
		--target es2022 --lib es2022,dom,dom.iterable --module es2022 client/web/*.js

# Debian has no geckodriver. Without it, the tests in Firefox skip.
.PHONY: geckodriver

geckodriver: ## Install Firefox, and its driver from conda-forge, for the dashboard's tests
	@tests/install-packages firefox-esr
	test -x $(BUILD)/gecko/bin/geckodriver || \
		micromamba create -q -y -p $(abspath $(BUILD))/gecko -c conda-forge geckodriver
