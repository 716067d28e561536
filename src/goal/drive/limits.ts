export const DEFAULT_MAX_TURNS = 25;
export const DEFAULT_MAX_STALLS = 3;
