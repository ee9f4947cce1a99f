/* Binaries are a view that the daemon shares with perfctl. */
#pragma once

#include "profile/binaries.h"
