# The page needs no build step: perfctl embeds these files as they are.
TEST_PACKAGES += chromium chromium-driver fonts-dejavu-core python3-selenium

.PHONY: check-web

check-web: ## Type-check the dashboard's JavaScript (needs node-typescript)
	tsc --allowJs --checkJs --strict --noEmit --noUnusedLocals --noImplicitReturns \
		--target es2022 --lib es2022,dom,dom.iterable --module es2022 client/web/*.js
