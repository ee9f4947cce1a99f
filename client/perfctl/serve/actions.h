/* What the dashboard needs beyond perfd's API. docs/dashboards.md lists the paths. */
#pragma once

#include "perfctl/serve/gateway.h"

extern const struct gateway_action web_actions[];
